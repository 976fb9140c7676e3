import pytest

from xbearing.store import layout


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    """Give tiny data several shards, each of several chunks."""
    monkeypatch.setattr(layout, "SHARD_BYTES", 2**17)
    monkeypatch.setattr(layout, "CHUNK_BYTES", 2**15)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.zarr"
