"""The states that a store passes through, and the order of writes that makes each one safe."""

import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from xbearing.errors import InputError, XBearingError
from xbearing.store.arrays import Document, arrays_of
from xbearing.store.folder import Folder
from xbearing.store.layout import FORMAT

ROOT = "zarr.json"
WORK = ".xbearing"
JOB, OWNER, RECEIPTS = f"{WORK}/job.json", f"{WORK}/owner", f"{WORK}/done/"
# Not being JSON, this stops a reader that ignores consolidated metadata from mixing two stores.
BARRIER = f"{WORK}/zarr.json"
SEAL = "xbearing.json"

_PARTIAL = r"\.[0-9a-f]{32}\.partial"
_ARRAY_FILE = re.compile(rf"(zarr\.json|xbearing\.json|c(/\d+)*|\d+(\.\d+)*)({_PARTIAL})?")


class OtherJobError(XBearingError):
    """What is stored is not what this job would write."""


@dataclass(frozen=True)
class Record:
    """A job, with the checksum of the source for each step that it has written."""

    root: Document
    checksums: Mapping[int, str]


@dataclass(frozen=True)
class Claim:
    """The right to write to a store, which passes to each later call."""

    folder: Folder
    token: bytes

    def check(self) -> None:
        if self.folder.read(OWNER) != self.token:
            raise XBearingError(
                f"Another call has taken over {self.folder}, so this one stops. "
                "Run one writer at a time."
            )

    def write(self, key: str, content: bytes | memoryview) -> None:
        self.check()
        self.folder.write(key, content)

    def write_receipt(self, step: int, checksum: str) -> None:
        self.write(f"{RECEIPTS}{step}-{checksum}", b"")


class Journal:
    """What lies at a path: a finished store, an unfinished job, both or neither."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        root, job = self._read(ROOT), self._read(JOB)
        seal = self._seal(root)
        switched = bool(job and arrays_of(job["root"]) == arrays_of(root))
        if not ((switched or seal) if root else (job or folder.holds_only(WORK))):
            raise InputError(
                f"{folder} holds something that .bearing.to_zarr did not write, and that is never "
                "replaced. Choose another path, or remove it yourself."
            )
        for document in filter(None, (root, job and job["root"])):
            if (found := document["attributes"].get("xbearing_format")) != FORMAT:
                raise InputError(
                    f"{folder} has the store format {found}, and this xbearing writes {FORMAT}. "
                    "Choose another path, or upgrade xbearing."
                )
        self.files = folder.files()
        self._names: set[str] = {*arrays_of(root), *(job["arrays"] if job else ())}
        self.unfinished = Record(job["root"], self._receipts()) if job else None
        if self.unfinished and switched:
            # The last call switched over, and was stopped as it tidied up.
            self._tidy(self.unfinished)
            self.unfinished, seal = None, self._seal(root)
        self.finished = Record(root, dict(enumerate(seal.get("steps", ())))) if root else None
        self._sealed_bytes = seal.get("bytes")

    def is_whole(self) -> bool:
        """Tell whether the finished store's arrays take the bytes that they were written with."""
        root = self.finished.root if self.finished else None
        return bool(self._sealed_bytes == _sizes(root, self.files))

    def claim(self) -> Claim:
        """Take the store over from any writer that is still running."""
        claim = Claim(self.folder, uuid.uuid4().hex.encode())
        self.folder.write(OWNER, claim.token)
        return claim

    def begin(self, claim: Claim, root: Document) -> None:
        """Drop any unfinished job for a new one, and keep the finished store as it is."""
        self._remove_under(RECEIPTS)
        self._names |= arrays_of(root).keys()
        claim.write(JOB, _dump({"root": root, "arrays": sorted(self._names)}))
        self._sweep(self.finished.root if self.finished else None)

    def commit(self, claim: Claim, record: Record) -> None:
        """Switch over to a job whose every step is written."""
        claim.write(BARRIER, b"This store is being replaced. Repeat the call that writes it.")
        for name, array in arrays_of(record.root).items():
            claim.write(f"{name}/{ROOT}", _dump(array.document))
        claim.write(ROOT, _dump(record.root))
        self._tidy(record)

    def _tidy(self, record: Record) -> None:
        # The barrier goes before any receipt does, so while it stands the record is whole.
        if self.folder.read(BARRIER):
            steps = [record.checksums[step] for step in sorted(record.checksums)]
            seal = {"steps": steps, "bytes": _sizes(record.root, self.folder.files())}
            self.folder.write(_seal_key(record.root), _dump(seal))
            self._sweep(record.root)
            self.folder.remove([BARRIER])
        self._remove_under(f"{WORK}/")

    def _sweep(self, keep: Document | None) -> None:
        """Remove the files of other jobs. Whatever else users have put here stays."""
        live = {_seal_key(keep)} if keep else set()
        for name, array in arrays_of(keep).items():
            live |= {f"{name}/{ROOT}", *map(array.key, array.blocks())}
        parts = {key: key.partition("/") for key in self.folder.files().keys() - live}
        self.folder.remove(
            key
            for key, (name, _, rest) in parts.items()
            if (name in self._names and _ARRAY_FILE.fullmatch(rest))
            or re.fullmatch(re.escape(ROOT) + _PARTIAL, key)
        )

    def _remove_under(self, prefix: str) -> None:
        keys = {key for key in self.folder.files() if key.startswith(prefix)}
        self.folder.remove(keys - {JOB})
        self.folder.remove(keys & {JOB})

    def _seal(self, root: Document | None) -> Document:
        """Return what was noted of a finished store, unless others have since added arrays."""
        seal = self._read(_seal_key(root)) if root else None
        return seal if seal and seal["bytes"].keys() == arrays_of(root).keys() else {}

    def _receipts(self) -> dict[int, str]:
        matches = (re.fullmatch(rf"{re.escape(RECEIPTS)}(\d+)-(\w+)", key) for key in self.files)
        return {int(match[1]): match[2] for match in matches if match}

    def _read(self, key: str) -> Document | None:
        try:
            document = json.loads(self.folder.read(key) or "null")
        except ValueError:
            return None
        return document if isinstance(document, dict) else None


def _sizes(root: Document | None, files: Mapping[str, int]) -> dict[str, int]:
    return {
        name: sum(files.get(array.key(index), 0) for index in array.blocks())
        for name, array in arrays_of(root).items()
    }


def _seal_key(root: Document) -> str:
    # Anywhere but within an array, Zarr would warn of a file that it does not know.
    return f"{min(arrays_of(root), default=WORK)}/{SEAL}"


def _dump(document: Document) -> bytes:
    return json.dumps(document, indent=1).encode()
