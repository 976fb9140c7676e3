"""The defaults on real rigs, by the protocol of the accuracy benchmark."""

import pytest
from accuracy import score
from rigs import windows_of


# These floors guard one seed, and 100 draws of each change. docs/accuracy.md has the figures.
@pytest.mark.parametrize(
    ("rig", "window", "recording"),
    [
        ("paderborn", 0.72, 0.86),
        ("cwru", 0.74, 0.77),
        ("uestc", 0.91, 0.93),
        ("hit", 1, 1),
        ("ims", 1, 1),
    ],
)
def test_real_faults_are_named_and_harmless_changes_are_not(recordings, rig, window, recording):
    manifest = recordings / rig / "manifest.csv"
    train, test = windows_of(manifest, "train", 0.5), windows_of(manifest, "test")
    figures, _ = score({}, train, test, seed=0, draws=100)
    assert figures["window"] >= window
    assert figures["recording"] >= recording
    assert figures["recording: normal"] == 1
    assert figures["window: normal"] >= 0.98
    changes = {name: share for name, share in figures.items() if name.startswith("change")}
    assert len(changes) == 16
    assert changes.pop("change: belt") >= 0.9
    assert min(changes.values()) >= 0.95
