"""What a search has done: a record of every trial, and the models of those that may still be needed."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from unsmooth.errors import warn
from unsmooth.folder import Folder
from unsmooth.records import HIGHER_IS_BETTER, STUDY_FILE, Run, read_study, write_run, write_study
from unsmooth.studies.search.blend import Blend
from unsmooth.studies.search.problem import Problem
from unsmooth.studies.search.trial import Candidate, Trained
from unsmooth.training.ensemble import Ensemble

SHALLOW = 2
_SHORTLIST, _MOST_OF_ONE_RECIPE = 16, 4


def error(run: Run) -> float:
    """As `Judge.error`, and infinite for a run without a model."""
    return math.inf if (value := run.details["search"]["error"]) is None else value


class Ledger:
    """With a folder it starts from what is there for the same problem, and stores each trial as it ends.

    Attributes:
        earlier: The seconds that earlier calls spent.
    """

    def __init__(self, problem: Problem, name: str, folder: Folder | None) -> None:
        self.problem, self._name, self._folder = problem, name, folder
        self._key, self.earlier = problem.key, 0.0
        self.runs, self.candidates = list[Run](), dict[str, Candidate]()
        if folder:
            self._resume(folder)

    def ranked(self, **wanted: str) -> list[Run]:
        """The runs that gave a model, best first, with these values under `search` in their details."""
        chosen = (run for run in self.runs if wanted.items() <= run.details["search"].items())
        return sorted((run for run in chosen if error(run) < math.inf), key=error)

    def baselines(self) -> list[Run]:
        """Of each one's variants, that with the best validation score."""
        variants, sign = defaultdict[str, list[Run]](list), 1 if HIGHER_IS_BETTER[self.problem.metric] else -1
        for run in sorted(self.runs, key=lambda run: run.details["search"]["number"]):
            if run.details["search"]["role"] == "baseline":
                variants[run.details["search"]["recipe"]].append(run)
        return [max(runs, key=lambda r: -math.inf if r.val is None else sign * r.val) for runs in variants.values()]

    def best_by_depth(self) -> dict[str, Run]:
        """The best `shallow` run and the best `deep` one, where there are such."""
        return {"deep" if run.steps > SHALLOW else "shallow": run for run in reversed(self.ranked())}

    def add(self, run: Run, labels: dict[str, Any], seconds: float) -> None:
        """`labels` go under `search` in the record's details. `seconds` is what the search has spent."""
        content, found = run.content if isinstance(run, Trained) else None, {"error": None, "seconds": 0.0}
        if content is not None and (candidate := Candidate(content)).logits.isfinite().all():
            self.candidates[run.key] = candidate
            found["error"] = self.problem.judge.error(self._validation(run))
        found["seconds"] = getattr(run, "seconds", 0.0)
        given: dict[str, Any] = {name: self.problem.origin[name] for name in ("split", "missing")}
        self.runs.append(replace(Run(**run.stored() | given), data=self._name, details={"search": labels | found}))
        for key in self.candidates.keys() - self._needed():
            del self.candidates[key]
        if self._folder:
            if content is not None and run.key in self.candidates:
                self._folder.write(_file(run.key), content)
            write_run(self._folder, self.runs[-1])
            self.note(seconds)
            for file in self._folder.path.glob(_file("*")):  # Those of an earlier search go only now.
                if file.stem not in self.candidates:
                    self._folder.remove(_file(file.stem))

    def note(self, seconds: float, findings: dict[str, Any] | None = None) -> dict[str, Any]:
        """Store the list of runs, with all that resuming needs beside any `findings`."""
        findings = (findings or {}) | {"search": self._key, "seconds": seconds}
        if self._folder:
            write_study(self._folder, "fit", [run.key for run in self.runs], findings)
        return findings

    def choose(self, device: torch.device) -> tuple[Ensemble, list[Run], Blend]:
        """The ensemble of the best runs so far, its members' records, and their shares."""
        shortlist = self._shortlist()
        blend = self.problem.judge.blend([self._validation(run) for run in shortlist])
        runs = [shortlist[position] for position in blend.members]
        members = [replace(self.candidates[run.key].model(device), origin=self.problem.origin) for run in runs]
        return Ensemble.of(members, blend.scales, blend.bias, blend.margin), runs, blend

    def _shortlist(self) -> list[Run]:
        """Few of one recipe, since an ensemble gains most from members that err differently."""
        seen, shortlist = Counter[str](), []
        for run in self.ranked():
            seen[recipe := run.details["search"]["recipe"]] += 1
            shortlist += [run] * (seen[recipe] <= _MOST_OF_ONE_RECIPE)
        return shortlist[:_SHORTLIST]

    def _needed(self) -> set[str]:
        runs = *self._shortlist(), *self.best_by_depth().values(), *self.ranked(role="baseline")
        return {run.key for run in runs}

    def _validation(self, run: Run) -> np.ndarray:
        return self.candidates[run.key].logits.numpy()[self.problem.split.val]

    def _resume(self, folder: Folder) -> None:
        study = read_study(folder) if (folder.path / STUDY_FILE).exists() else None
        if study and study.findings.get("search") == self._key:
            self.runs, self.earlier = study.runs, study.findings["seconds"]
        count = len(self.runs)
        while lacking := self._needed() - self.candidates.keys():
            key = lacking.pop()
            try:
                self.candidates[key] = Candidate((folder.path / _file(key)).read_bytes())
            except (OSError, SafetensorError, ValueError):
                (folder.path / _file(key)).unlink(missing_ok=True)  # Its key is in our study, so the file is ours.
                (lost,) = (run for run in self.runs if run.key == key)
                self.earlier = max(self.earlier - lost.details["search"]["seconds"], 0)
                self.runs.remove(lost)
        if len(self.runs) < count:
            warn(f"Files in {folder.path / 'candidates'} are missing or damaged. Runs lost: {count - len(self.runs)}.")


def _file(key: str) -> str:
    return f"candidates/{key}.safetensors"
