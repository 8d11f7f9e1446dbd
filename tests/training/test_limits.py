import itertools
import time
from types import SimpleNamespace

import pytest
from samples import node_data

from unsmooth.models.registry import resolve
from unsmooth.models.run import run
from unsmooth.training import loop
from unsmooth.training.optimization import Optimization
from unsmooth.training.selection import Limits

DATA = node_data()


@pytest.mark.parametrize(
    ("kind", "hurdle", "ending"),
    [("classification", 1.1, ("cut", 3)), ("classification", 0, ("done", 6)), ("regression", 0, ("cut", 3))],
)
def test_a_run_that_misses_a_hurdle_ends_there_with_its_model(kind, hurdle, ending):
    data = node_data(kind)
    result = run(data, resolve(data, overrides={"epochs": 6}), limits=Limits(hurdles={3: hurdle}))
    assert (result.status, result.epochs) == ending
    assert result.model.outputs(data).shape[0] == 60


def test_a_run_without_time_still_makes_one_epoch():
    result = run(DATA, resolve(DATA), limits=Limits(deadline=time.monotonic()))
    assert (result.status, result.epochs, result.best_epoch) == ("timed-out", 1, 1)


def test_assured_time_is_given_however_late_the_first_epoch_ends():
    settings = resolve(DATA, overrides={"epochs": 6})
    result = run(DATA, settings, limits=Limits(deadline=time.monotonic(), assured_seconds=3600))
    assert (result.status, result.history) == ("done", run(DATA, settings).history)


def test_a_cosine_schedule_follows_epochs_or_time_whichever_is_ahead():
    rate = Optimization(schedule="cosine", lr=1).learning_rate
    assert [rate(50, 100, 0.1), rate(10, 100, 0.5)] == pytest.approx([0.5, 0.5])


def test_a_warm_up_follows_epochs_or_time_whichever_is_ahead():
    rate = Optimization(schedule="cosine", lr=1, warmup=0.2).learning_rate
    assert [rate(epoch, 100) for epoch in (0, 9, 19, 20, 60)] == pytest.approx([0.05, 0.5, 1, 1, 0.5])
    assert [rate(1, 10**6, share) for share in (0.1, 0.2, 0.6, 1)] == pytest.approx([0.5, 1, 0.5, 0])


def test_validating_less_often_trains_the_same_and_chooses_among_the_validated_epochs():
    often, seldom = (run(DATA, resolve(DATA, overrides={"epochs": 10, "validate_every": n})) for n in (1, 4))
    assert seldom.history["train_loss"] == often.history["train_loss"]
    latest = 1, 1, 1, 4, 4, 4, 4, 8, 8, 10
    assert seldom.history["val_loss"] == [often.history["val_loss"][epoch - 1] for epoch in latest]
    assert seldom.best_epoch in latest


def test_the_epoch_that_a_limit_ends_is_validated(monkeypatch):
    learner = resolve(DATA, overrides={"epochs": 100, "validate_every": 50, "select": "last"})
    assert run(DATA, learner, limits=Limits(hurdles={3: 1.1})).best_epoch == 3
    clock = itertools.count()
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: next(clock), monotonic=lambda: 0))
    result = run(DATA, learner, limits=Limits(deadline=21))
    assert (result.status, result.epochs, result.best_epoch) == ("timed-out", 11, 11)
