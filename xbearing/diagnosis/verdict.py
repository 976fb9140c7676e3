"""One label for each recording, from those of its windows."""

import numpy as np
import pandas as pd
import xarray as xr

from xbearing import hints
from xbearing.diagnosis.examining import TELLING_SHARE, lasts
from xbearing.diagnosis.report import REPORT_ATTRS, described, loaded
from xbearing.errors import InputError


def verdict(report: xr.Dataset, by: str | None = "file") -> hints.Dataset:
    """Give each recording a label from those of its windows.

    A fault that most windows show, or a fifth of them and at least three, is the recording's: one
    that comes and goes is still there. ``Diagnoser.diagnose`` finds fainter faults.

    Parameters
    ----------
    report
        From ``Diagnoser.predict``. A lazy one is computed.
    by
        The coordinate or dimension that names recordings. All windows count as one recording if
        this is None, or if the report has no ``file``.

    Returns
    -------
    xarray.Dataset
        ``label``, ``condition``, ``novel``, the mean ``probability``, ``agreement`` (the share of
        windows with that label) and ``windows`` (how many could be used). ``fault`` is kept if
        each recording has only one.

    See Also
    --------
    Diagnoser.diagnose : Pools the evidence itself.
    evaluate : Scores the result.

    Examples
    --------
    >>> import xbearing as xb
    >>> diagnoser = xb.Diagnoser(seed=0, examples=100).fit(xb.tutorial.healthy_machine(8, 4096))
    >>> today = xb.tutorial.healthy_machine(4, 4096, seed=1).bearing.synthesize("inner", seed=0)
    >>> xb.verdict(diagnoser.predict(today)).label.item()
    'inner'
    """
    report = loaded(report)
    if by is not None and by not in (*report.coords, *report.dims):
        if by != "file":
            raise InputError(f"The report has no {by!r}. Choose by= from {list(report.coords)}.")
        by = None
    labels, usable = report["label"], report["label"] != ""
    names = sorted({"normal", *np.unique(labels).tolist()} - {""})
    stopped = report["condition"] == "stopped" if "condition" in report else usable & False
    terms = xr.Dataset(
        {
            "probability": report["probability"].fillna(0),
            "votes": labels == xr.DataArray(names, dims="name"),
            "novel": report["novel"] & usable,
            "windows": usable,
            "stopped": stopped,
            "troubled": ~usable & ~stopped,
        }
    )
    if "fault" in report.coords and "fault" not in report.dims and report["fault"].notnull().all():
        classes = np.unique(report["fault"].values.astype(object))
        terms["classes"] = report["fault"].variable == xr.Variable("class", classes)
    # Under another name, or stacked, the windows are still what ``start`` runs along.
    along = next((report[name].dims for name in ("window", "start") if name in report.coords), ())
    windows = {"window", *(along if len(along) == 1 else ())} - {by}
    if by is not None and by not in report.dims and report[by].ndim:
        terms = _summed(terms, by)
    terms = terms.sum(windows & set(terms.dims))

    count = terms["windows"].astype(int)
    used, votes = count.where(count > 0), terms["votes"].transpose(..., "name").values
    is_fault = np.array(names) != "normal"
    faulty = lasts((votes * is_fault).sum(axis=-1), count.values)
    best = np.where(faulty, (votes * is_fault).argmax(axis=-1), names.index("normal"))
    troubled, total = (
        terms["troubled"].values,
        (count + terms["stopped"] + terms["troubled"]).values,
    )
    condition = np.select(
        [
            faulty,
            troubled >= TELLING_SHARE * total,
            count == 0,
            terms["novel"] / used >= TELLING_SHARE,
        ],
        ["faulty", "sensor", "stopped", "changed"],
        "healthy",
    )
    label = np.where(np.isin(condition, ("sensor", "stopped")), "", np.array(names)[best])
    agreeing = np.take_along_axis(votes, best[..., np.newaxis], -1)[..., 0]
    variables = {
        "label": count.copy(data=label),
        "condition": count.copy(data=condition),
        "novel": count.copy(data=condition != "healthy"),
        "probability": (terms["probability"] / used).transpose(..., "candidate"),
        "agreement": count.copy(data=agreeing) / used,
        "windows": count,
    }
    attrs = REPORT_ATTRS | {
        "agreement": {"long_name": "share of the windows with this label"},
        "windows": {"long_name": "windows that could be used"},
    }
    result = xr.Dataset(variables, attrs=report.attrs)
    if "classes" in terms and ((terms["classes"] > 0).sum("class") == 1).all():
        present = terms["classes"].transpose(..., "class")
        result.coords["fault"] = present.dims[:-1], classes.astype(str)[present.values.argmax(-1)]
    return described(result, attrs)


def _summed(terms: xr.Dataset, by: str) -> xr.Dataset:
    """Do as ``groupby(by).sum()``, which takes milliseconds for each recording."""
    names = terms[by].variable
    codes, distinct = pd.factorize(names.values.ravel().astype(object), sort=True)
    sums = {}
    for name, term in terms.data_vars.items():
        rest = {dim: size for dim, size in term.sizes.items() if dim not in names.dims}
        rows = term.variable.set_dims({**names.sizes, **rest}).values.reshape(names.size, -1)
        # Rows with no name have the code -1.
        table = pd.DataFrame(rows).groupby(codes).sum().loc[0:]
        sums[name] = (by, *rest), table.to_numpy().reshape(-1, *rest.values())
    kept = {k: v for k, v in terms.coords.variables.items() if not {*v.dims} & {*names.dims}}
    distinct = distinct if names.dtype.kind == "T" else distinct.astype(names.dtype)
    return xr.Dataset(sums, kept | {by: (by, distinct, names.attrs)})
