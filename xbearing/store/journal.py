"""The states that a store passes through, and the order of writes that makes each one safe."""

import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from xbearing.errors import InputError, XBearingError
from xbearing.store.arrays import Document, arrays_of, keys_of
from xbearing.store.folder import Folder
from xbearing.store.layout import FORMAT, Plan

ROOT = "zarr.json"
WORK = ".xbearing"
JOB, OWNER, RECEIPTS = f"{WORK}/job.json", f"{WORK}/owner", f"{WORK}/done/"
# Not being JSON, this stops a reader that ignores consolidated metadata from mixing two stores.
BARRIER = f"{WORK}/zarr.json"
# Zarr would read NaN if an old file were gone. This fails its checksum.
RETIRED = b"This file was replaced. Open the store again."

# Zarr would warn of a folder of retired files that is not a group.
_GROUP = {"zarr_format": 3, "node_type": "group"}
_VALUES = re.compile(r"c([./]\d+)*|\d+(\.\d+)*")
_DEBRIS = re.compile(r"xbearing\.json|.*\.[0-9a-f]{32}\.partial")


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

    def remove(self, keys: list[str]) -> None:
        self.check()
        self.folder.remove(keys)


class Journal:
    """What lies at a path: a finished store, an unfinished job, both or neither."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._root, self._job = root, job = self._state()
        for document in filter(None, (root, job and job["root"])):
            if (found := document.get("attributes", {}).get("xbearing_format", FORMAT)) != FORMAT:
                raise InputError(
                    f"{folder} has the store format {found}, and this xbearing writes {FORMAT}. "
                    "Choose another path, or upgrade xbearing."
                )
        self._seal = self._read(seal_key(root)) if root else {}
        ours = self._seal.get("bytes", {0: 0}).keys() == arrays_of(root).keys()
        if job.get("complete") and (not root or ours or root == job["root"]):
            # The last call wrote every step, and was stopped as it switched over.
            self._switch(self.claim())
            self.__init__(folder)  # type: ignore[misc]
            return
        if not (ours if root else job or folder.holds_only(WORK)):
            raise InputError(
                f"{folder} holds something that .bearing.to_zarr did not write, and that is never "
                "replaced. Choose another path, or remove it yourself."
            )
        self.files = folder.files()
        receipts = (re.fullmatch(rf"{re.escape(RECEIPTS)}(\d+)-(\w+)", key) for key in self.files)
        self.receipts = {int(match[1]): match[2] for match in receipts if match}
        self.unfinished = Plan.read(job) if job else None
        self.finished = Plan.read(self._seal | {"root": root}) if root else None

    def check_whole(self) -> None:
        """Refuse a finished store whose arrays do not take the bytes they were written with."""
        # An append that was stopped may have rewritten the last files.
        same = self._job or self._seal["bytes"] == _sizes(self._root, self.files)
        if not (same and keys_of(self._root) <= self.files.keys()):
            raise InputError(
                f"{self.folder} has files that are missing or cut short. "
                "Copy it again, or pass overwrite=True."
            )

    def claim(self) -> Claim:
        """Take the store over from any writer that is still running."""
        claim = Claim(self.folder, uuid.uuid4().hex.encode())
        # A writer that switches over says so and then checks its claim. Here the order is the
        # reverse, so one of the two always sees the other.
        if unchanged := self._state() == (self._root, self._job):
            self.folder.write(OWNER, claim.token)
        if not (unchanged and self._state() == (self._root, self._job)):
            raise XBearingError(
                f"Another call has changed {self.folder} since this one began, so this one stops. "
                "Run one writer at a time."
            )
        return claim

    def begin(self, claim: Claim, plan: Plan) -> None:
        """Drop any unfinished job for a new one, and keep the finished store as it is."""
        if self._job:
            files = self.folder.files()
            claim.remove([key for key in files if key.startswith(RECEIPTS)])
            self._sweep(claim, self._root, files)
        names = {*arrays_of(self._root), *arrays_of(plan.root)}
        names |= {*self._job.get("arrays", ())} if self._root else names
        self._job = {"arrays": sorted(names), "by": claim.token.decode(), **asdict(plan)}
        claim.write(JOB, _dump(self._job))
        # The one file of a scalar has the name of the folder in which an array began.
        scalars = tuple(f"{a.key(())}/" for a in arrays_of(plan.root).values() if not a.shape)
        claim.remove([key for key in self.files if key.startswith(scalars) and self._root])

    def commit(self, claim: Claim, plan: Plan, checksums: Mapping[int, str]) -> None:
        """Switch over to a job whose every step is written."""
        steps = [checksums[step] for step in sorted(checksums)]
        self._job |= asdict(plan) | {"steps": steps, "complete": True}
        claim.write(JOB, _dump(self._job))
        self._switch(claim)

    def _switch(self, claim: Claim) -> None:
        """Make the store what a complete job says. This can be repeated from any point."""
        root, arrays = self._job["root"], arrays_of(self._job["root"])
        claim.write(BARRIER, b"This store is being changed. Repeat the call that writes it.")
        files = self.folder.files()
        documents = dict.fromkeys(self._job["arrays"], _GROUP)
        documents |= {name: array.document for name, array in arrays.items()}
        self.folder.each(lambda n: claim.write(f"{n}/{ROOT}", _dump(documents[n])), [*documents])
        claim.write(ROOT, _dump(root))
        seal = {key: self._job[key] for key in ("grid", "generation", "drawn", "steps")}
        claim.write(seal_key(root), _dump(seal | {"bytes": _sizes(root, files)}))
        self._sweep(claim, root, files)
        claim.remove([*{key for key in files if key.startswith(f"{WORK}/")} - {JOB}])
        self.folder.remove([JOB])

    def _sweep(self, claim: Claim, keep: Document, files: Mapping[str, int]) -> None:
        """Retire the files of other jobs. Whatever else users have put here stays."""
        live, old, debris = {*keys_of(keep), seal_key(keep)}, [], []
        for key, size in files.items():
            name, _, rest = key.partition("/")
            if key in live or (rest and name not in self._job["arrays"]):
                continue
            if _VALUES.fullmatch(rest):
                old += [key] * (size != len(RETIRED))
            elif _DEBRIS.fullmatch(rest or key):
                debris.append(key)
        claim.remove(debris if keep else debris + old)
        self.folder.each(lambda key: claim.write(key, RETIRED), old if keep else [])

    def _state(self) -> tuple[Document, Document]:
        # The job first: once it is gone, its root is there.
        job = self._read(JOB)
        return self._read(ROOT), job

    def _read(self, key: str) -> Document:
        try:
            document = json.loads(self.folder.read(key) or "{}", parse_constant=str)
        except ValueError:
            return {}
        return document if isinstance(document, dict) else {}


def seal_key(root: Document) -> str:
    """Return the key of the file that marks a store as one that ``to_zarr`` wrote."""
    # Anywhere but within an array, Zarr would warn of a file that it does not know.
    return f"{min(arrays_of(root), default=WORK)}/xbearing.json"


def _sizes(root: Document, files: Mapping[str, int]) -> dict[str, int]:
    return {
        name: sum(files.get(array.key(index), 0) for index in array.blocks())
        for name, array in arrays_of(root).items()
    }


def _dump(document: Document) -> bytes:
    return json.dumps(document).encode()
