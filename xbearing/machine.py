"""A machine: its bearings, their shafts and sensors, and its own beats."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from xbearing.errors import MetadataError, check_positive
from xbearing.geometry import DIMENSIONS, Geometry, as_geometry


@dataclass(frozen=True, init=False)
class Machine:
    """Several bearings that one set of sensors hears.

    Parameters
    ----------
    bearings
        The geometry of each bearing, by its name. The names label the dimension ``component``.
    ratios
        The rate of a bearing's shaft over the stated ``fr``; 1 where it is left out.
    channels
        The label, along ``channel``, of a bearing's nearest sensor.
    beats
        Orders of the stated shaft at which the sound machine beats, such as its vanes' or a gear
        mesh's, by name. Their lines are not held against a bearing.

    See Also
    --------
    Geometry : Describes each bearing.
    assign : Attaches a machine to its recordings.

    Examples
    --------
    >>> gearbox = Machine(
    ...     {"input": Geometry.from_catalog("SKF 6205"), "output": Geometry(12, 9.5, 60)},
    ...     ratios={"output": 23 / 61},
    ...     channels={"input": "motor side", "output": "load side"},
    ...     beats={"mesh": 23},
    ... )
    >>> gearbox.ratios["input"]
    1.0
    """

    bearings: Mapping[str, Geometry]
    ratios: Mapping[str, float]
    channels: Mapping[str, str | int]
    beats: Mapping[str, float]

    def __init__(
        self,
        bearings: Mapping[str, Geometry | Mapping[str, float]],
        ratios: Mapping[str, float] | None = None,
        channels: Mapping[str, str | int] | None = None,
        beats: Mapping[str, float] | None = None,
    ) -> None:
        if not _by_name("bearings", bearings):
            raise MetadataError("A machine needs a bearing, as in Machine({'drive': geometry}).")
        ratios, channels = _by_name("ratios", ratios), _by_name("channels", channels)
        for argument, given in {"ratios": ratios, "channels": channels}.items():
            if unknown := given.keys() - bearings.keys():
                raise MetadataError(
                    f"{argument} names {sorted(unknown)}, but the bearings are {list(bearings)}."
                )
        vars(self).update(
            bearings={name: as_geometry(value) for name, value in bearings.items()},
            ratios={n: check_positive(f"The ratio of {n!r}", ratios.get(n, 1)) for n in bearings},
            channels={n: _channel(n, channels[n]) for n in bearings if n in channels},
            beats={
                name: check_positive(f"The beat {name!r}", order)
                for name, order in sorted(_by_name("beats", beats).items())
            },
        )

    def __hash__(self) -> int:
        return hash(frozenset(self.bearings.items()))

    def to_json(self) -> str:
        """Return the text that ``assign`` keeps as the coordinate ``drivetrain``.

        Returns
        -------
        str
            A JSON object of the four arguments.

        See Also
        --------
        from_json : Reads it back.
        """
        bearings = {
            name: {key: getattr(each, key) for key in DIMENSIONS}
            if each.pitch_diameter
            else each.orders
            for name, each in self.bearings.items()
        }
        return json.dumps(vars(self) | {"bearings": bearings}, separators=(",", ":"))

    @staticmethod
    def from_json(text: str) -> "Machine":
        """Read what ``to_json`` wrote.

        Parameters
        ----------
        text
            A JSON object of the four arguments.

        Returns
        -------
        Machine
            The machine that the text describes.

        See Also
        --------
        to_json : Writes such text.
        """
        try:
            return Machine(**json.loads(text))
        except (TypeError, json.JSONDecodeError) as error:
            raise MetadataError(
                f"{text!r} describes no machine. Set one with .bearing.assign(machine=...)."
            ) from error


def _by_name(argument: str, value: Any) -> Mapping[str, Any]:
    value = {} if value is None else value
    if not isinstance(value, Mapping) or not all(isinstance(name, str) and name for name in value):
        raise MetadataError(f"{argument} must be a mapping from names, as text; not {value!r}.")
    return value


def _channel(bearing: str, label: Any) -> str | int:
    if isinstance(label, bool) or not isinstance(label, str | Integral):
        raise MetadataError(f"The channel of {bearing!r} must be one label, not {label!r}.")
    return str(label) if isinstance(label, str) else int(label)
