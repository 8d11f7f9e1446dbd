import time

import pytest
from samples import node_data

from unsmooth.models.registry import resolve
from unsmooth.models.run import run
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
