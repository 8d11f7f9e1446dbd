import runpy
from pathlib import Path

import pytest

import unsmooth

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(monkeypatch, tmp_path):
    """Run a script in an empty folder, and return its variables. `smaller` replaces some keywords of its sweep."""

    def run(name, **smaller):
        sweep = unsmooth.sweep
        monkeypatch.chdir(tmp_path)
        monkeypatch.setitem(vars(unsmooth), "sweep", lambda *args, **keywords: sweep(*args, **keywords | smaller))
        assert len((EXAMPLES / name).read_text().splitlines()) <= 30
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run
