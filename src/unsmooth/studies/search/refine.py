"""Optuna's next suggestion for a recipe. Its study is built afresh from the records, so it needs no storage."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import optuna
from optuna.distributions import BaseDistribution

from unsmooth.studies.search.history import Finished

_RANDOM_AT_FIRST = 4
_MOST_TOLD = 100  # Optuna is told of so many runs, spread from best to worst, so that it stays quick in a long search.


def suggest(space: Mapping[str, BaseDistribution], ranked: Sequence[Finished], seed: int) -> dict[str, Any]:
    with _quiet():
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_AT_FIRST, seed=seed))
        for run, entry in ranked[:: 1 + len(ranked) // _MOST_TOLD]:
            known = {name: kind for name, kind in space.items() if _holds(kind, run.settings[name])}
            study.enqueue_trial({name: run.settings[name] for name in known})
            study.tell(study.ask(known), entry.error)
        return study.ask(dict(space)).params


def _holds(distribution: BaseDistribution, value: Any) -> bool:
    with suppress(ValueError):
        optuna.trial.create_trial(params={"it": value}, distributions={"it": distribution}, value=0)
        return True
    return False


@contextmanager
def _quiet() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
