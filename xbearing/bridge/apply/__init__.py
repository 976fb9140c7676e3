"""The one helper that runs a kernel over labelled, perhaps chunked, windows."""

from xbearing.bridge.apply.job import OWN_TASK, Invalid, Job, Output, Problem, float_dtype, found
from xbearing.bridge.apply.lazy import TASK_BYTES, even_chunks, joined
from xbearing.bridge.apply.run import VALID_ATTRS, apply

__all__ = [
    "OWN_TASK",
    "TASK_BYTES",
    "VALID_ATTRS",
    "Invalid",
    "Job",
    "Output",
    "Problem",
    "apply",
    "even_chunks",
    "float_dtype",
    "found",
    "joined",
]
