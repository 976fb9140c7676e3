"""Run a graph on the scheduler that the user has chosen, and tell of each result as it comes."""

from collections.abc import Callable
from typing import Any

from dask.callbacks import Callback

from xbearing.internals import array_scheduler


def compute(graph: dict[Any, Any], keys: list[Any], on_result: Callable[[], object]) -> list[Any]:
    """Return the values of ``keys``."""
    get = array_scheduler()
    if not hasattr(getattr(get, "__self__", None), "cancel"):
        wanted = set(keys)
        with Callback(posttask=lambda key, *_: key in wanted and on_result()):
            return list(get(graph, keys))

    # A distributed Client calls no callbacks.
    from distributed import as_completed

    client = get.__self__
    futures = client.get(graph, keys, sync=False)
    try:
        results = {}
        for future, result in as_completed(futures, loop=client.loop, with_results=True):
            results[future.key] = result
            # Or else the loss of its worker would have the result computed again.
            future.release()
            on_result()
        return [results[key] for key in keys]
    finally:
        client.cancel(futures)
