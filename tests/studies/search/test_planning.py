import time
from dataclasses import replace
from datetime import timedelta
from itertools import islice

import numpy as np
import pytest
from samples import node_data, with_edges

import unsmooth
from unsmooth.data.dataset import Split
from unsmooth.errors import InputError
from unsmooth.findings import SearchEntry
from unsmooth.records import Run
from unsmooth.studies.pool import Pool
from unsmooth.studies.search.budget import Budget
from unsmooth.studies.search.history import Finished, SearchHistory
from unsmooth.studies.search.planner import Planner
from unsmooth.studies.search.portfolio import portfolio
from unsmooth.studies.search.refine import suggest
from unsmooth.studies.search.requirements import search_problem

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


def test_the_portfolio_follows_homophily_label_rate_and_missing_cells():
    few, many = np.arange(20), np.arange(120)
    mixed = with_edges(DATA, np.random.default_rng(0).permutation(240)[DATA.edges.index])
    assert "appnp" in portfolio(DATA, few).recipes[0].method
    assert portfolio(mixed, few).recipes[0].backbone == portfolio(DATA, many).recipes[0].backbone == "sage"
    holed = replace(DATA, unknown=np.arange(240)[:, None] < 100)
    assert ["propagate" in " ".join(r.method for r in portfolio(d, few).recipes) for d in (DATA, holed)] == [
        False,
        True,
    ]


def test_optuna_learns_from_the_records_and_stays_silent(capfd):
    space = {"dropout": portfolio(DATA, np.arange(120)).recipes[0].space["dropout"]}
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
        planner = Planner(
            SearchHistory(search_problem(DATA, 0, None), "", None), Budget(1000, time.monotonic() - spent), None
        )
        return [trial for _, trial in islice(iter(planner.ask, None), 40)]

    assert len(trials(1000)) == 5
    assert [trial.assured_seconds > 0 for trial in trials(0)[:7]] == [True] * 5 + [False] * 2
    assert len(trials(590)) == 40  # Enough for a cluster, before any result.
    assert all(trial.seconds < 410 for trial in trials(590))


def test_recipes_that_lag_the_baselines_are_given_a_hurdle(inline):
    result = unsmooth.fit(DATA, budget="1h", progress=False)
    worst = min(baseline["val"] for baseline in result.baselines)
    assert [list(trial.hurdles.values()) for trial in inline.seen] == [[]] * 5 + [[worst]] * 3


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
