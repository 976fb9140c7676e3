import pytest

from xbearing.store import layout
from xbearing.synthesis.injection import Injection


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    """Give tiny data several shards, each of several chunks."""
    monkeypatch.setattr(layout, "SHARD_BYTES", 2**17)
    monkeypatch.setattr(layout, "CHUNK_BYTES", 2**15)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.zarr"


@pytest.fixture
def kernel_rows(monkeypatch):
    """The number of carriers in each batch that is synthesized."""
    rows, inject = [], Injection.__call__

    def counted(self, batch, out, **wanted):
        rows.append(len(batch))
        inject(self, batch, out, **wanted)

    monkeypatch.setattr(Injection, "__call__", counted)
    return rows
