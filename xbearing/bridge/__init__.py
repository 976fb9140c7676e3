"""The bridge between labels and arrays: read metadata, run a kernel, label its results."""
