"""WAV files, through soundfile. Full scale is 1 at every bit depth."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from xbearing.errors import InputError, import_extra
from xbearing.reading.contents import TRUNCATED, Contents, Request, Series
from xbearing.reading.formats import is_local, size_of

soundfile = import_extra("soundfile", "formats")
# What a recorder writes for the length when it cannot know it, as into a pipe.
_UNKNOWN_LENGTH = 2**32 - 1
# The bytes of tags or padding that may follow the counted ones.
_TAGS = 4096


@contextmanager
def read(stream: BinaryIO, request: Request) -> Iterator[Contents]:
    contents = Contents(seekable=True)
    counted, uncounted = _walk_chunks(stream, contents)
    stream.seek(0)
    with soundfile.SoundFile(stream.name if is_local(stream) else stream) as sound:
        # Where a header counts nothing at all, libsndfile reads to the end.
        if uncounted > _TAGS and (counted or not sound.frames):
            raise InputError(
                "It holds more than its header counts, as when a recorder stops without closing "
                "the file. Mend the header, as with sox --ignore-length."
            )
        if uncounted > 1 and counted:
            contents.unread[f"the last {uncounted} bytes"] = "a tag", 0
        dtype = np.dtype("float64" if sound.subtype in ("PCM_32", "DOUBLE") else "float32")

        def samples(span: slice) -> np.ndarray:
            frames = range(sound.frames)[span]
            if frames.start:
                sound.seek(frames.start)
            return np.asarray(sound.read(len(frames), dtype.name, always_2d=True).T)

        contents.series = [
            Series(str(row), sound.frames, dtype, samples, row, fs=sound.samplerate, kind="signal")
            for row in range(sound.channels)
        ]
        yield contents


def _walk_chunks(stream: BinaryIO, contents: Contents) -> tuple[int, int]:
    """Return the bytes of samples, and those in no chunk. libsndfile passes over a cut file."""
    size, order = size_of(stream), ">" if stream.read(4) == b"RIFX" else "<"
    place, counted, long_count = 12, 0, None
    while place + 8 <= size:
        stream.seek(place)
        tag, length = struct.unpack(f"{order}4sI", stream.read(8))
        if tag == b"ds64":
            long_count = struct.unpack("<8xQ", stream.read(16))[0]
        elif tag == b"bext":
            # A broadcast WAV file's date and time of origination.
            digits = re.findall(r"\d+", stream.read(338)[320:].decode("latin-1"))
            text = "".join(digits).ljust(14, "?")
            contents.facts["recorded"] = f"{text[:4]}-{text[4:6]}-{text[6:8]} {text[8:]}"
        elif tag == b"data":
            counted = length = (
                (long_count or size - place - 8) if length == _UNKNOWN_LENGTH else length
            )
            if place + 8 + length > size:
                raise InputError(TRUNCATED)
        if place + 8 + length > size or not re.fullmatch(rb"[\w ]{4}", tag):
            break
        place += 8 + length + length % 2
    return counted, size - place
