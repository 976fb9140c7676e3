"""Score a Diagnoser's report against the true classes."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.defects import defects_of
from xbearing.diagnosis.report import described, loaded
from xbearing.errors import InputError
from xbearing.reading.paths import per_file


def evaluate(report: xr.Dataset, truth: Any = None) -> xr.Dataset:
    """Score a report, or a verdict, against the true classes.

    Parameters
    ----------
    report
        A lazy one is computed. A window with no label counts as missed.
    truth
        A DataArray that broadcasts against the labels, a pandas column by file or by their index,
        an array of their shape, or one class for all. None means the report's ``fault`` coordinate.

    Returns
    -------
    xarray.Dataset
        ``recall`` for each true ``fault``, their mean ``balanced_accuracy``, the counts
        ``confusion(fault, candidate)``, and ``false_alarm_rate``: the share of healthy windows
        that were given a fault, or NaN if there are none.
    """
    report = loaded(report)
    actual = _true_classes(report["label"], truth).ravel()
    predicted = report["label"].values.ravel()
    candidates = report["candidate"].values
    present = np.unique(actual).tolist()
    for name in present:
        defects_of(name)
    faults = [name for name in dict.fromkeys([*candidates.tolist(), *present]) if name in present]
    labels = [predicted[actual == fault] for fault in faults]
    recall = [np.mean(found == fault) for fault, found in zip(faults, labels, strict=True)]
    alarms = ~np.isin(predicted[actual == "normal"], ("normal", ""))
    scores = xr.Dataset(
        {
            "recall": ("fault", recall),
            "balanced_accuracy": np.mean(recall),
            "confusion": (
                ("fault", "candidate"),
                [[np.sum(found == name) for name in candidates] for found in labels],
            ),
            "false_alarm_rate": alarms.mean() if alarms.size else np.nan,
        },
        {"fault": faults, "candidate": candidates},
    )
    return described(scores, {str(k): {"long_name": str(k).replace("_", " ")} for k in scores})


def _true_classes(labels: xr.DataArray, truth: Any) -> np.ndarray:
    if truth is None:
        if "fault" not in labels.coords:
            raise InputError("The report has no 'fault' coordinate. Pass the classes as truth=.")
        truth = _for_each_label(labels, "fault")
    elif isinstance(truth, pd.Series):
        truth = _by_index(labels, truth)
    try:
        if isinstance(truth, xr.DataArray):
            shared = {dim: labels[dim].values for dim in truth.indexes if dim in labels.indexes}
            aligned = truth.reindex(shared, fill_value="unknown")
            truth = aligned.variable.set_dims(labels.sizes).values
        elif np.ndim(truth) and np.shape(truth) != labels.shape:
            raise ValueError(f"its shape is {np.shape(truth)}")
        return np.broadcast_to(np.asarray(truth, object).astype(str), labels.shape)
    except ValueError as error:
        raise InputError(
            f"truth does not match the report's {dict(labels.sizes)}: {error}. "
            "Give one class for each label."
        ) from error


def _for_each_label(labels: xr.DataArray, name: Hashable) -> np.ndarray:
    """Return a coordinate's values in the shape of the labels."""
    return np.asarray(labels[name].variable.to_base_variable().set_dims(labels.sizes))


def _by_index(labels: xr.DataArray, truth: pd.Series) -> Any:
    """Look a column up by the coordinate that its index stands for, if there is one."""
    index = truth.index
    names = [name for name in ("file", *labels.dims) if name in labels.coords]
    if index.name in (*labels.coords, *labels.dims):
        names = [index.name]
    elif index.dtype.kind in "iu":
        names = []
    if not names or index.nlevels > 1 or not index.is_unique:
        return truth
    keys = _for_each_label(labels, names[0])
    if names[0] == "file":
        lookup = per_file("truth", truth, [Path(file) for file in np.unique(keys)])
        return np.vectorize(lambda file: lookup(Path(file)), [object])(keys)
    if len(missing := pd.Index(keys.ravel()).difference(truth.index)):
        raise InputError(f"truth has no row for the {names[0]} {missing[0]!r}. Add one.")
    return truth.loc[keys.ravel()].to_numpy().reshape(keys.shape)
