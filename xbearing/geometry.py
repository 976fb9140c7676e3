"""A bearing's fault orders, from its dimensions, its data sheet or the catalog."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from xbearing.catalog import look_up
from xbearing.errors import MetadataError, check_count, check_number, check_positive

ORDERS = ("bpfo", "bpfi", "bsf", "ftf")
DIMENSIONS = ("n_elements", "element_diameter", "pitch_diameter", "contact_angle")
# How much faster than the stated shaft a bearing's rings may turn against each other. Planets
# stay below it, and frequencies in Hz that are taken for orders seldom do.
MAX_RING_RATIO = 5.0
MAX_CAGE_ORDER = 0.8 * MAX_RING_RATIO


@dataclass(frozen=True, init=False)
class Geometry:
    """A rolling-element bearing whose inner race turns with the shaft.

    Parameters
    ----------
    n_elements
        Balls or rollers in one row.
    element_diameter, pitch_diameter
        In any one unit.
    contact_angle
        In degrees.

    Attributes
    ----------
    bpfo, bpfi
        Impacts per shaft revolution from a defect on the outer and the inner race.
    bsf
        Ball spins per revolution. A ball defect strikes at ``2 * bsf``.
    ftf
        Cage turns per revolution.

    See Also
    --------
    Geometry.from_orders : For the orders on a data sheet.
    Geometry.from_catalog : For the bearings of public data sets.
    Machine : For several bearings.

    Examples
    --------
    >>> round(Geometry(9, 0.3126, 1.537).bpfo, 4)
    3.5848
    """

    bpfo: float
    bpfi: float
    bsf: float
    ftf: float
    n_elements: int | None = None
    element_diameter: float | None = None
    pitch_diameter: float | None = None
    contact_angle: float | None = None

    def __init__(
        self,
        n_elements: int,
        element_diameter: float,
        pitch_diameter: float,
        contact_angle: float = 0,
    ) -> None:
        count = check_count("n_elements", n_elements, minimum=3)
        element = check_positive("element_diameter", element_diameter)
        pitch = check_positive("pitch_diameter", pitch_diameter)
        angle = check_number("contact_angle, in degrees,", contact_angle, 0, 90)
        if element > pitch * _widest_element(count):
            raise MetadataError(
                f"{count} elements of diameter {element:g} do not fit on a pitch diameter of "
                f"{pitch:g}. Give both in one unit, and count the elements of one row."
            )
        ratio = element / pitch * math.cos(math.radians(angle))
        vars(self).update(
            bpfo=count / 2 * (1 - ratio),
            bpfi=count / 2 * (1 + ratio),
            bsf=pitch / (2 * element) * (1 - ratio**2),
            ftf=(1 - ratio) / 2,
            n_elements=count,
            element_diameter=element,
            pitch_diameter=pitch,
            contact_angle=angle,
        )

    @classmethod
    def from_orders(
        cls,
        *,
        bpfo: float,
        bpfi: float,
        bsf: float | None = None,
        ftf: float | None = None,
        contact_angle: float = 0,
    ) -> Self:
        """Describe a bearing by its orders: multiples of the shaft rate, not Hz.

        Orders that contradict each other are refused. With all four given, the outer ring may be
        the one that turns, and the rings may turn against each other at up to five times the
        stated shaft's rate, as a planet's do.

        Parameters
        ----------
        bpfo, bpfi
            Impacts per revolution from a defect on the outer and the inner race.
        bsf, ftf
            Ball spins and cage turns per revolution. By default, derived from the other two.
        contact_angle
            In degrees. It is used only to derive ``bsf``.

        Returns
        -------
        Geometry
            With ``n_elements``, but no diameters.

        See Also
        --------
        Machine : For a bearing on a shaft of another ratio.

        Examples
        --------
        >>> geometry = Geometry.from_orders(bpfo=3.5848, bpfi=5.4152)
        >>> geometry.n_elements, round(geometry.bsf, 3), round(geometry.ftf, 3)
        (9, 2.357, 0.398)
        """
        bpfo, bpfi = check_positive("bpfo", bpfo), check_positive("bpfi", bpfi)
        ftf = None if ftf is None else check_positive("ftf", ftf)
        angle = check_number("contact_angle, in degrees,", contact_angle, 0, 90)
        if bpfo > bpfi:
            raise MetadataError(f"bpfo={bpfo:g} is above bpfi={bpfi:g}. Check their names.")
        count = _count_elements(bpfo, bpfi, ftf)
        geometry = cls.__new__(cls)
        vars(geometry).update(
            bpfo=bpfo,
            bpfi=bpfi,
            bsf=_spin_order(bpfo, bpfi, count, bsf, angle),
            ftf=ftf or bpfo / count,
            n_elements=count,
        )
        return geometry

    @classmethod
    def from_catalog(cls, name: str) -> Self:
        """Look up the bearing of a public data set, by its own name or the data set's.

        Parameters
        ----------
        name
            Such as ``"SKF 6205"`` or ``"IMS"``. Case, spaces and punctuation do not matter.

        Returns
        -------
        Geometry

        See Also
        --------
        Geometry.from_orders : For the orders on a data sheet.

        Examples
        --------
        >>> round(Geometry.from_catalog("SKF 6205").bpfi, 4)
        5.4152
        """
        return cls(*look_up(name))

    @property
    def orders(self) -> dict[str, float]:
        """The four orders by name."""
        return {name: getattr(self, name) for name in ORDERS}


def as_geometry(value: object) -> Geometry:
    """Accept a Geometry, or a mapping of its dimensions or of its orders."""
    if isinstance(value, Geometry):
        return value
    if isinstance(value, Mapping):
        if value.keys() >= set(ORDERS) or {"bpfo", "bpfi"} <= value.keys() <= set(ORDERS):
            return Geometry.from_orders(**{name: value[name] for name in value.keys() & ORDERS})
        if value.keys() | {"contact_angle"} == set(DIMENSIONS):
            return Geometry(**value)
    raise MetadataError(
        "geometry must be a Geometry, or a mapping of n_elements, element_diameter and "
        f"pitch_diameter, or of bpfo, bpfi and perhaps bsf and ftf; not {value!r}."
    )


def _widest_element(count: int) -> float:
    """Return the largest element diameter, over the pitch diameter, at which ``count`` fit."""
    # The margin admits full-complement bearings with rounded dimensions.
    return 1.02 * math.sin(math.pi / count)


def _count_elements(bpfo: float, bpfi: float, ftf: float | None) -> int:
    """Return the number of elements that the orders imply, or refuse them."""
    total = bpfo + bpfi
    # Each element passes one race or the other once in a turn of the rings against each other.
    whole = abs(total - round(total)) <= 0.05 + 0.003 * total
    readings = [(round(total), 0.03)] if whole else []
    if ftf is not None:
        # Rings that turn at another rate. A whole sum makes a slip of the pen the likelier cause.
        slack = 0.002 if whole and ftf < 1 else 0.02
        readings += [(round(order / ftf), slack) for order in (bpfo, bpfi)]
    for count, slack in readings:
        # The cage's rate is counted against whichever ring stands still.
        agrees = ftf is None or min(abs(count * ftf / x - 1) for x in (bpfo, bpfi)) <= slack
        fits = count >= 3 and (bpfi - bpfo) / total <= 1.1 * _widest_element(count)
        if agrees and fits and total <= MAX_RING_RATIO * count:
            return count
    given = f"bpfo={bpfo:g}, bpfi={bpfi:g}" + ("" if ftf is None else f", ftf={ftf:g}")
    raise MetadataError(
        f"No bearing has the orders {given}: bpfo and bpfi add up to the number of elements, and "
        "ftf is bpfo over that number. Check their names, and divide frequencies in Hz by the "
        "shaft rate. For a planet, give all four orders, or use Machine(ratios=)."
    )


def _spin_order(bpfo: float, bpfi: float, count: int, bsf: float | None, angle: float) -> float:
    """Return ``bsf`` if it can go with the other orders, or derive it."""
    total = bpfo + bpfi
    ratio = (bpfi - bpfo) / total
    # bsf is this over the element diameter, which is at least `ratio` of the pitch diameter.
    rolled = total / count * (1 - ratio**2) / 2
    if bsf is None:
        if ratio == 0 or angle == 90:
            raise MetadataError("A thrust bearing's bsf does not follow from bpfo. Give it too.")
        return rolled / ratio * math.cos(math.radians(angle))
    bsf = check_positive("bsf", bsf)
    low, high = rolled / _widest_element(count) / 1.1, 1.2 * rolled / ratio if ratio else math.inf
    if not low <= bsf <= high:
        remedy = (
            f"It looks like the rate of a ball's impacts, which is twice its spin: halve it, to "
            f"{bsf / 2:g}"
            if low <= bsf / 2 <= high
            else "Check it, or leave it out"
        )
        raise MetadataError(
            f"bsf={bsf:g} contradicts bpfo={bpfo:g} and bpfi={bpfi:g}, which allow {low:.3g} to "
            f"{high:.3g}. {remedy}."
        )
    return bsf
