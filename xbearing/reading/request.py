"""How the caller wants a file read."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from xbearing.errors import InputError, MetadataError, check_choice, check_count, check_positive
from xbearing.reading.names import seconds_per

Key = str | int
Gaps = Literal["raise", "nan", "skip_empty_rows"]


@dataclass(frozen=True)
class Request:
    """The checked arguments of `open_recording`.

    Under ``headers_only`` the caller will not ask for samples, so a reader should put them off.
    """

    channel: Key | Iterable[Key] | None = None
    fs: float | str | None = None
    fr: float | str | None = None
    rpm: float | str | None = None
    units: str | None = None
    time: Key | None = None
    time_units: str | None = None
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    skip_rows: int | None = None
    gaps: Gaps = "raise"
    headers_only: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.channel, Iterable) and not isinstance(self.channel, str):
            vars(self)["channel"] = tuple(self.channel)
        wrong = [k for k in self.keys if isinstance(k, bool) or not isinstance(k, str | Integral)]
        if wrong or (self.channel is not None and not self.keys):
            raise InputError(
                "channel must be a name, a glob, a column number or a list of them, "
                f"not {self.channel!r}."
            )
        if self.fr is not None and self.rpm is not None:
            raise MetadataError("fr (Hz) and rpm both give the shaft rate. Pass one of them.")
        for name in ("fs", "fr", "rpm"):
            if not isinstance(getattr(self, name), str | None):
                check_positive(name, getattr(self, name))
        if self.time_units is not None and seconds_per(str(self.time_units)) is None:
            raise InputError(f"time_units must be s, ms, us or ns, not {self.time_units!r}.")
        if self.delimiter is not None and len(str(self.delimiter)) != 1:
            raise InputError(f"delimiter must be one character, not {self.delimiter!r}.")
        try:
            codecs.lookup(self.encoding)
        except (LookupError, TypeError):
            raise InputError(f"encoding must be such as 'cp1252', not {self.encoding!r}.") from None
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.skip_rows is not None:
            check_count("skip_rows", self.skip_rows, minimum=0)
        check_choice("gaps", self.gaps, ("raise", "nan", "skip_empty_rows"))

    @property
    def keys(self) -> tuple[Key, ...]:
        """The entries of ``channel``."""
        if isinstance(self.channel, str | int) or not isinstance(self.channel, Iterable):
            return () if self.channel is None else (self.channel,)
        return tuple(self.channel)
