import importlib
from dataclasses import replace

import pytest


@pytest.fixture
def inline(monkeypatch):
    """Searches run `inline.trials` short trials in this process, whatever the clock says. `inline.seen` lists them."""

    class Inline:
        trials, seen, after_each = 8, [], staticmethod(lambda: None)

        def __init__(self, device, **_):
            self.device = device

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def stream(self, feed):
            for _, (key, trial) in zip(range(self.trials), iter(feed.ask, None), strict=False):
                self.seen.append(trial)
                yield (
                    key,
                    replace(
                        trial, learner=trial.learner.changed({"epochs": 12, "trees.rounds": 4, "trees.folds": 2})
                    ).perform(self.device),
                )
                feed.tick()
                self.after_each()

    monkeypatch.setattr(importlib.import_module("unsmooth.api.fit"), "Pool", Inline)
    return Inline
