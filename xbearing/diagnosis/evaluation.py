"""Score a Diagnoser's report against the true classes."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xbearing import hints
from xbearing.defects import defects_of, fault_of
from xbearing.diagnosis.report import described
from xbearing.errors import InputError
from xbearing.reading.paths import per_file
from xbearing.synthesis.synthesize import DEFAULT_FAULTS


def evaluate(
    report: Any, truth: Any = None, *, classes: Sequence[str] = DEFAULT_FAULTS
) -> hints.Dataset:
    """Score a report, or any model's labels, against the true classes.

    The order of a compound fault's defects does not matter.

    Parameters
    ----------
    report
        A report or a verdict; or labels, as a DataArray, an array, a list or a pandas column.
        Lazy ones are computed. The label ``""`` counts as missed.
    truth
        A DataArray that broadcasts against the labels, a pandas column by file or by their index,
        an array of their shape, or one class for all. None means the ``fault`` coordinate.
    classes
        What whole numbers stand for, among the labels or the truth, as in ``batches``.

    Returns
    -------
    xarray.Dataset
        ``recall`` for each true ``fault``, their mean ``balanced_accuracy``, the counts
        ``confusion(fault, candidate)``, and ``false_alarm_rate``: the share of healthy windows
        that were given a fault, or NaN if there are none.

    See Also
    --------
    verdict : One label for each recording, from those of its windows.

    Examples
    --------
    >>> scores = evaluate(["normal", "outer+inner", "ball"], ["normal", "inner+outer", "normal"])
    >>> float(scores.balanced_accuracy)
    0.75
    """
    found = _labels(report)
    actual = _named(_true_classes(found, truth), classes, "The true classes")
    predicted = _named(found.values, classes, "The labels")
    if "" in actual:
        raise InputError("truth has no class for some labels. Give one for each, or select.")
    present = np.unique(actual).tolist()
    listed = report["candidate"].values if "candidate" in getattr(report, "coords", ()) else ()
    known = _named(np.array(listed, object), classes, "The candidates").tolist()
    others = sorted({*predicted.tolist(), *(() if known else present)} - {"", *known})
    candidates = known + sorted(others, key=lambda name: (*classes, name).index(name))
    faults = [name for name in dict.fromkeys([*candidates, *present]) if name in present]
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


def _labels(report: Any) -> xr.DataArray:
    if isinstance(report, xr.Dataset):
        if "label" not in report:
            raise InputError("The Dataset has no 'label'. Pass a report, or the labels themselves.")
        report = report["label"]
    if not isinstance(report, xr.DataArray | pd.Series):
        report = np.asarray(report)
    labels = xr.DataArray(report).compute()
    if not labels.size:
        raise InputError("There are no labels to score. Check the selection before this.")
    return labels


def _named(values: np.ndarray, classes: Sequence[str], what: str) -> np.ndarray:
    """Return each value as the one name of its fault, or "" where there is none."""
    codes, distinct = pd.factorize(values.astype(object).ravel())
    names = []
    for value in distinct:
        if not isinstance(value, str) and value not in range(len(classes)):
            raise InputError(
                f"{what} hold {value!r}, which is neither a fault's name nor a position among "
                f"{tuple(classes)}. Pass names, or say what numbers stand for with classes=."
            )
        name = value if isinstance(value, str) else classes[int(value)]
        names.append(fault_of(defects_of(name)) if name else "")
    # A missing value has the code -1.
    return np.asarray(np.array([*names, ""])[codes])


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
        return np.broadcast_to(np.asarray(truth, object), labels.shape)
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
