"""The one helper that runs a kernel over labelled, perhaps chunked, windows."""

from xbearing.bridge.apply.job import (
    OWN_TASK,
    Invalid,
    Job,
    Output,
    Problem,
    float_dtype,
    present_problems,
)
from xbearing.bridge.apply.lazy import TASK_BYTES, chunks_to_join, even_chunks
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
    "chunks_to_join",
    "even_chunks",
    "float_dtype",
    "present_problems",
]
