"""WAV files, through soundfile. Full scale is 1 at every bit depth."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from xbearing.errors import InputError, import_extra
from xbearing.reading.contents import Contents, Series, cut_short
from xbearing.reading.request import Request

soundfile = import_extra("soundfile", "formats")
# What a recorder writes for the length when it cannot know it, as into a pipe.
_UNKNOWN_LENGTH = 2**32 - 1
# The bytes of tags or padding that may follow the counted ones.
_TAGS = 4096


@contextmanager
def read(path: Path, request: Request) -> Iterator[Contents]:
    with soundfile.SoundFile(path) as sound:
        # libsndfile reads what there is of a truncated file, and says so only in its log.
        claims = re.findall(r"(?:data|Riff size) : (\d+) \(should be (\d+)", sound.extra_info)
        if any(int(held) < int(claimed) != _UNKNOWN_LENGTH for claimed, held in claims):
            raise cut_short()
        sizes = re.search(r"Length : (\d+)\nRIF[FX] : (\d+)", sound.extra_info)
        if sizes and int(sizes[1]) > int(sizes[2]) + _TAGS and "Fixing it" not in sound.extra_info:
            raise InputError(
                "It holds more than its header counts, as when a recorder stops without closing "
                "the file. Mend the header, as with sox --ignore-length."
            )
        dtype = np.dtype("float64" if sound.subtype in ("PCM_32", "DOUBLE") else "float32")

        def samples(span: slice) -> np.ndarray:
            frames = range(sound.frames)[span]
            sound.seek(frames.start)
            return np.asarray(sound.read(len(frames), dtype.name, always_2d=True).T)

        series = [
            Series(str(row), sound.frames, dtype, samples, row, sound.samplerate)
            for row in range(sound.channels)
        ]
        yield Contents(series, seekable=True)
