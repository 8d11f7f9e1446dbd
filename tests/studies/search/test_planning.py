import time
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from samples import node_data, with_edges

import unsmooth
from unsmooth.data.dataset import Split
from unsmooth.errors import InputError, InputWarning
from unsmooth.findings import SearchEntry
from unsmooth.records import Run
from unsmooth.studies.pool import Pool
from unsmooth.studies.search.budget import Budget
from unsmooth.studies.search.history import Finished, SearchHistory
from unsmooth.studies.search.planner import Planner
from unsmooth.studies.search.portfolio import portfolio
from unsmooth.studies.search.refine import suggest
from unsmooth.studies.search.requirements import search_problem
from unsmooth.studies.search.trial import TrialResult
from unsmooth.training.cost import Estimate
from unsmooth.training.process import CPU

DATA = node_data(nodes=240)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("5m", 300), ("90", 90), (1.5, 1.5), (" 1H 30 min", 5400), ("0,5h", 1800), (timedelta(minutes=2), 120)],
)
def test_budgets_as_people_type_them(text, seconds):
    assert Budget.of(text).seconds == seconds


@pytest.mark.parametrize(
    "text", ["", "0", "-5m", "5x", "m", "1h30", "5:00", "3,600s", float("nan"), float("inf"), None, True]
)
def test_other_budgets_are_refused(text):
    with pytest.raises(InputError, match="--budget"):
        Budget.of(text)


def networks(data, training_rows):
    rows = np.arange(len(data.y))
    data = replace(data, public_splits=(Split(rows[:training_rows], rows[training_rows:], rows[:0]),))
    return portfolio(search_problem(data, 0, None), 300).recipes


def planner_of(data=DATA, seconds=1000, spent=0):
    history = SearchHistory(search_problem(data, 0, None), "", None)
    return history, Planner(history, Budget(seconds, time.monotonic() - spent), None)


def test_the_portfolio_follows_homophily_label_rate_and_missing_cells():
    mixed = with_edges(DATA, np.random.default_rng(0).permutation(240)[DATA.edges.index])
    assert "appnp" in networks(DATA, 20)[0].method
    assert networks(mixed, 20)[0].method == networks(DATA, 120)[0].method == "prenorm+labels"
    holed = replace(DATA, unknown=np.arange(240)[:, None] < 100)
    assert not any("propagate" in recipe.method for recipe in networks(DATA, 20))
    assert any("propagate" in recipe.method for recipe in networks(holed, 20))


def test_direction_and_types_are_kept_only_where_the_edges_have_them():
    def kept(index, **values):
        settings = networks(with_edges(DATA, index, **values), 120)[0].settings
        return {name for name, value in settings.items() if value == "keep"}

    both = DATA.edges.index
    once = both[:, both[0] < both[1]]
    assert kept(both) == kept(once) == set()
    assert kept(both[:, ::2]) == {"direction"}
    assert kept(once, type=once[0] % 2, type_names=("a", "b")) == {"edge_types"}


@pytest.mark.parametrize("deep_is_better", [True, False])
def test_long_deep_runs_follow_only_if_the_probe_shows_that_depth_pays(deep_is_better):
    history, planner = planner_of()
    random = np.random.default_rng(0)
    while not any(entry.role == "portfolio" and "prenorm" in entry.recipe for _, entry in history.finished):
        key, trial = planner.ask()
        noise = 0.3 if (trial.learner.depth > 2) == deep_is_better else 2
        logits = np.eye(3)[DATA.y[:, 0].astype(int)] + noise * random.normal(size=(240, 3))
        content = safetensors.torch.save({"logits": torch.tensor(logits)})
        record = replace(trial.failed("", CPU), status="timed-out", epochs=70).stored()
        history.add(
            TrialResult(**record, seconds=1, content=content, features={}), entry := planner.running.pop(key), 0
        )
        assert entry.role != "deep" or trial.seconds > 900
    deep, shallow = (history.depth_pair()[kind].run for kind in ("deep", "shallow"))
    assert deep.settings | {"depth": 2, "epochs": 70} == shallow.settings
    assert deep.depth >= 8
    assert any(entry.role == "deep" for _, entry in history.finished) == deep_is_better
    assert planner.better_budget() > 2000


def test_slow_plain_baselines_are_left_out_with_a_word_and_a_network_gets_the_time(monkeypatch):
    monkeypatch.setattr(Estimate, "seconds_per_epoch", lambda self: 3.0)
    history, planner = planner_of()
    with pytest.warns(InputWarning, match="left out of a budget under"):
        trials = [trial for _, trial in islice(iter(planner.ask, None), 4)]
    assert {run.status for run in history.runs} == {"failed"}
    assert [trial.learner.kind for trial in trials] == ["trees", "trees", "trees", "network"]
    assert trials[-1].seconds > 900


def test_optuna_learns_from_the_records_and_stays_silent(capfd):
    space = {"dropout": networks(DATA, 120)[2].space["dropout"]}
    names = dict.fromkeys(("key", "data", "task", "split", "method", "backbone", "metric"), "") | {
        "depth": 2,
        "seed": 0,
    }
    runs = [
        Finished(
            Run(**names, settings={"dropout": rate}), SearchEntry(number=0, role="", recipe="", error=abs(rate - 0.7))
        )
        for rate in np.linspace(0, 0.9, 19).tolist()  # The last ones lie outside the space.
    ]
    assert np.median([suggest(space, runs, seed)["dropout"] for seed in range(7)]) == pytest.approx(0.7, abs=0.1)
    assert capfd.readouterr() == ("", "")


def test_no_trial_may_outlast_the_budget_and_only_baselines_start_once_it_is_spent():
    def trials(spent):
        return [trial for _, trial in islice(iter(planner_of(spent=spent)[1].ask, None), 40)]

    assert len(trials(1000)) == 6
    assert len(trials(590)) == 40  # Enough for a cluster, before any result.
    assert all(trial.seconds < 410 for trial in trials(590))


def test_compiling_takes_no_time_from_the_baselines_or_from_the_probe_that_starts_among_them():
    planner = planner_of()[1]
    trials = dict(islice(iter(planner.ask, None), 9))
    assured = [planner.running[key].role for key, trial in trials.items() if trial.assured_seconds > 0]
    assert assured == ["baseline", "control"] + ["baseline"] * 5


def test_recipes_that_lag_the_baselines_are_given_a_hurdle(inline):
    inline.trials = 12
    result = unsmooth.fit(DATA, budget="1h", progress=False)
    worst = min(baseline["val"] for baseline in result.baselines)
    hurdles = [list(trial.hurdles.values()) for trial in inline.seen if trial.learner.kind == "network"]
    assert hurdles[:6] == [[]] * 4 + [[worst]] * 2


def test_a_feed_that_gives_up_abandons_its_trials():
    planner = Planner(SearchHistory(search_problem(DATA, 0, None), "", None), Budget.of("1h"), None)
    planner.tick = lambda: False
    with Pool(workers=2) as pool:
        assert list(pool.stream(planner)) == []
    assert len(planner.running) == 2


def test_validation_labels_of_one_class_have_no_roc_auc():
    rows = np.arange(240)
    lopsided = replace(DATA, public_splits=(Split(rows[rows % 3 > 0], rows[:120:3], rows[120::3]),))
    with pytest.raises(InputError, match="one class only"):
        search_problem(lopsided, 0, "roc_auc")


def test_no_second_run_computes_the_descriptors_of_molecules_while_the_first_does():
    _, planner = planner_of(unsmooth.load(Path(__file__).parents[3] / "examples" / "molecules.csv", target="logp"))
    first, *others = (trial.learner.flat() for _, trial in islice(iter(planner.ask, None), 6))
    assert first["kernel.descriptors"] == "all"
    assert not any(each.get("descriptors") or "trees.descriptors" in each for each in others)
