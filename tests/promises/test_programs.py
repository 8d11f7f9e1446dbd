"""A program written against a release keeps working, and its seeded runs give the same numbers."""

import json
from pathlib import Path

import pytest
from promises import losses, surface

HERE = Path(__file__).parent
RELEASED = (HERE / "released.txt").read_text("utf-8").splitlines()
LOSSES = json.loads((HERE / "losses.json").read_text("utf-8"))


@pytest.mark.parametrize(
    ("kinds", "current"),
    [
        (("name", "argument"), surface.names),
        (("flag",), surface.flags),
        (("component", "setting", "key methods"), surface.settings),
    ],
    ids=["names", "flags", "settings"],
)
def test_what_was_released_is_still_there(kinds, current):
    promised = {line for line in RELEASED if line.startswith(kinds)}
    assert len(promised) > 50
    assert promised - set(current()) == set()


def test_json_keeps_its_released_keys(shared_data):
    promised = {line for line in RELEASED if line.startswith("key") and not line.startswith(("key fit", "key methods"))}
    assert len(promised) > 50
    assert promised - set(surface.outputs()) == set()


@pytest.mark.parametrize("name", losses.RUNS)
def test_a_seeded_run_repeats_its_recorded_losses(name):
    for loss, values in losses.losses(name).items():
        assert values == pytest.approx(LOSSES[name][loss], rel=2e-4)  # Processors round differently.
