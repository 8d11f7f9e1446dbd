"""What a search has done: a record of every trial, and the models of those that may still be needed."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from safetensors import SafetensorError

from unsmooth import __version__
from unsmooth.data.schema import encoding_to_json
from unsmooth.errors import warn
from unsmooth.findings import SearchEntry, SearchProgress, decode, encode, search_entry
from unsmooth.folder import Folder
from unsmooth.models.ensemble import Ensemble
from unsmooth.models.problem import Problem
from unsmooth.models.registry import is_tabular
from unsmooth.records import Run, read_study, study_json, write_run
from unsmooth.studies.search.blend import Blend, blend
from unsmooth.studies.search.blender import Blender
from unsmooth.studies.search.trial import PackedModel, TrialResult, adopt_features
from unsmooth.tasks.metrics import METRICS

SHALLOW = 2
_PROGRESS_FILE = "search.json"
_SHORTLIST, _MOST_OF_ONE_RECIPE, _MOST_OF_ONE_TABULAR_RECIPE = 16, 4, 2


class Finished(NamedTuple):
    run: Run
    entry: SearchEntry


class SearchHistory:
    """With a folder, it starts from what is there for the same problem, and stores each trial as it ends.

    Attributes:
        models: By the key of their run.
        earlier_seconds: The time that earlier calls spent.
    """

    def __init__(self, problem: Problem, data_name: str, folder: Folder | None) -> None:
        self.problem, self._data_name, self._folder = problem, data_name, folder
        self._rows = np.concatenate([problem.split.val, problem.split.train])
        self._judge = Blender(problem.task.target, problem.data.y[problem.split.val])
        self._judge_of_folds = Blender(problem.task.target, problem.data.y[self._rows])
        encoding = encoding_to_json(problem.data.encoding)
        ids = None if problem.data.listing is None else problem.data.listing.ids.tolist()  # Saved labels go by id.
        decisive = __version__, problem.data.digest, ids, encoding, problem.origin, problem.task.metric
        self._key = hashlib.sha256(repr(decisive).encode()).hexdigest()[:24]  # A search resumes only under this key.
        self.finished, self.models, self.earlier_seconds = list[Finished](), dict[str, PackedModel](), 0.0
        if folder:
            self._resume(folder)

    @property
    def runs(self) -> list[Run]:
        return [run for run, _ in self.finished]

    def ranked(self, recipe: str | None = None) -> list[Finished]:
        """The runs that gave a model, with the lowest validation error first.

        Those of one `recipe` are ranked on all the labels, if they are cross-validated.
        """
        usable = [each for each in self.finished if each.entry.error is not None]
        if recipe is None:
            return sorted(usable, key=lambda each: each.entry.error or 0)
        own = [each for each in usable if each.entry.recipe == recipe]
        return sorted(own, key=lambda each: each.entry.fold_error or each.entry.error or 0)

    def baselines(self) -> list[Finished]:
        """The best run of each baseline, by validation score. The trees and the kernel machine come last."""
        variants, sign = defaultdict[str, list[Finished]](list), METRICS[self.problem.task.metric].sign
        for each in sorted(self.finished, key=lambda each: (is_tabular(each.run.backbone), each.entry.number)):
            if each.entry.role == "baseline":
                variants[each.entry.recipe].append(each)
        return [
            max(runs, key=lambda r: -np.inf if r.run.val is None else sign * r.run.val) for runs in variants.values()
        ]

    def depth_pair(self) -> dict[str, Finished]:
        """The `deep` and the `shallow` run of the probe of depth, as far as they have given a model."""
        probes = (each for each in self.ranked() if each.entry.role == "control")
        return {"deep" if each.run.steps > SHALLOW else "shallow": each for each in probes}

    def depth_pays(self) -> bool:
        """Whether the deep run of the probe has the lower validation error, by two standard errors."""
        return len(pair := self.depth_pair()) == 2 and self._is_clearly_better(pair["deep"], pair["shallow"])

    def networks_lead(self) -> bool:
        """Whether a network has a lower validation error than all trees and kernel machines, by the same margin."""
        other = next((each for each in self.ranked() if is_tabular(each.run.backbone)), None)
        return bool((network := self.best_network()) and other and self._is_clearly_better(network, other))

    def best_network(self) -> Finished | None:
        return next((each for each in self.ranked() if not is_tabular(each.run.backbone)), None)

    def add(self, result: Run, entry: SearchEntry, seconds: float) -> None:
        """Record a trial that has ended. `seconds` is what the whole search has spent."""
        if isinstance(result, TrialResult):
            adopt_features(self.problem.data, result.features)
            entry = msgspec.structs.replace(entry, seconds=result.seconds)
            if result.content is not None and np.isfinite((packed := PackedModel(result.content)).logits).all():
                self.models[result.key] = packed
                fold_error = self._judge_of_folds.error(self._held_out(result)) if packed.is_out_of_fold else None
                error = self._judge.error(self._validation_logits(result))
                entry = msgspec.structs.replace(entry, error=error, fold_error=fold_error)
        origin, details = self.problem.origin, {"search": encode(entry)}
        run = replace(
            Run(**result.stored()), data=self._data_name, split=origin.split, missing=origin.missing, details=details
        )
        self.finished.append(Finished(run, entry))
        needed = self._needed()
        self.models = {key: packed for key, packed in self.models.items() if key in needed}
        if self._folder:
            self._store(self._folder, run, seconds)

    def progress(self, seconds: float) -> SearchProgress:
        return SearchProgress(search=self._key, seconds=seconds)

    def to_json(self, seconds: float) -> str:
        """The search as a study that has not finished."""
        return study_json("fit", [run.key for run in self.runs], encode(self.progress(seconds)))

    def store_progress(self, seconds: float) -> None:
        if self._folder:
            self._folder.write(_PROGRESS_FILE, self.to_json(seconds))

    def choose(self, device: torch.device) -> tuple[Ensemble, list[Finished], Blend]:
        """The ensemble of the best runs so far, its members' records, and their shares."""
        shortlist, problem = self._shortlist(), self.problem
        held_out = [self._held_out(run) for run, _ in shortlist]
        found = blend(problem.task.target, problem.data.y[self._rows], held_out, len(problem.split.val))
        chosen = [shortlist[position] for position in found.members]
        kept = list(chosen)
        if all(is_tabular(run.backbone) for run, _ in chosen) and (network := self.best_network()):
            kept.append(network)  # It has no weight, and serves `embed` and `probe`.
        members = [replace(self.models[run.key].unpack(device), origin=problem.origin) for run, _ in kept]
        return Ensemble.of(members, found.scales, found.bias, found.margin, found.spread), chosen, found

    def _shortlist(self) -> list[Finished]:
        """The best networks, and the best runs of each other recipe, since those have a say on more labels.

        It takes few runs of one recipe, since an ensemble gains most from members that err differently.
        """
        networks, others = list[Finished](), list[Finished]()
        for recipe in dict.fromkeys(entry.recipe for _, entry in self.ranked()):
            runs = self.ranked(recipe)
            if is_tabular(runs[0].run.backbone):
                others += runs[:_MOST_OF_ONE_TABULAR_RECIPE]
            else:
                networks += runs[:_MOST_OF_ONE_RECIPE]
        return [*sorted(networks, key=lambda each: each.entry.error or 0)[:_SHORTLIST], *others]

    def _needed(self) -> set[str]:
        ranked = self.ranked()
        shown = (each for each in ranked if each.entry.role in ("baseline", "control"))
        best_tabular = [each for each in ranked if is_tabular(each.run.backbone)][:1]
        return {run.key for run, _ in (*self._shortlist(), *shown, *best_tabular)}

    def _is_clearly_better(self, one: Finished, other: Finished) -> bool:
        gain, noise = self._judge.gain(self._validation_logits(one.run), self._validation_logits(other.run))
        return gain > 2 * noise

    def _validation_logits(self, run: Run) -> np.ndarray:
        return self.models[run.key].held_out[self.problem.split.val]

    def _held_out(self, run: Run) -> np.ndarray:
        """Its logits for the validation rows, and then for the training rows if it has them out of fold."""
        packed = self.models[run.key]
        return packed.held_out[self._rows] if packed.is_out_of_fold else self._validation_logits(run)

    def _store(self, folder: Folder, run: Run, seconds: float) -> None:
        if run.key in self.models:
            folder.write(_file(run.key), self.models[run.key].content)
        write_run(folder, run)
        self.store_progress(seconds)
        for file in folder.path.glob(_file("*")):  # The models of an earlier search go only now.
            if file.stem not in self.models:
                folder.remove(_file(file.stem))

    def _resume(self, folder: Folder) -> None:
        folder.claim(_PROGRESS_FILE, _file("KEY"))
        study = read_study(folder, _PROGRESS_FILE) if (folder.path / _PROGRESS_FILE).exists() else None
        if study is None or (stored := decode(study.findings, SearchProgress)).search != self._key:
            return
        self.finished, self.earlier_seconds = [Finished(run, search_entry(run)) for run in study.runs], stored.seconds
        while lacking := self._needed() - self.models.keys():
            key = lacking.pop()
            try:
                self.models[key] = PackedModel((folder.path / _file(key)).read_bytes())
            except (OSError, SafetensorError, ValueError):
                (folder.path / _file(key)).unlink(missing_ok=True)  # Its key is in our study, so the file is ours.
                (lost,) = (each for each in self.finished if each.run.key == key)
                self.earlier_seconds = max(self.earlier_seconds - lost.entry.seconds, 0)
                self.finished.remove(lost)
        if lost_runs := len(study.runs) - len(self.finished):
            warn(f"Files in {folder.path / 'candidates'} are missing or damaged. Runs lost: {lost_runs}.")


def _file(key: str) -> str:
    return f"candidates/{key}.safetensors"
