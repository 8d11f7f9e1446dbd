"""The learner for a stack of message-passing layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from unsmooth import memory, progress
from unsmooth.batches import Inputs
from unsmooth.data.dataset import Dataset
from unsmooth.graph import Operator
from unsmooth.kernels.launch import fused
from unsmooth.models.fingerprint import fingerprint
from unsmooth.models.learner import Cost, Fitted, Learner
from unsmooth.models.model import Model
from unsmooth.models.network_model import NetworkModel
from unsmooth.models.problem import Problem
from unsmooth.models.saved_labels import PREFIX, SavedLabels
from unsmooth.nn.stack import Stack
from unsmooth.remedies.registration import BUILT_IN
from unsmooth.training import ranks
from unsmooth.training.cost import Estimate
from unsmooth.training.interrupts import finish
from unsmooth.training.locality import localised, may_renumber
from unsmooth.training.loop import Trainer
from unsmooth.training.preparation import prepare
from unsmooth.training.scaler import Scaler
from unsmooth.training.selection import History, Limits
from unsmooth.training.settings import Settings


@dataclass(frozen=True)
class Network(Learner):
    kind = "network"

    settings: Settings

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def backbone(self) -> str:
        return self.settings.backbone.label

    @property
    def depth(self) -> int:
        return self.settings.architecture.depth

    @property
    def metric(self) -> str:
        return self.settings.selection.metric

    @property
    def aggregation(self) -> Operator | None:
        """How it passes messages, apart from its weights. None if it reads no edges."""
        return self.settings.backbone.aggregation

    def flat(self) -> dict[str, Any]:
        return self.settings.flat()

    def changed(self, values: Mapping[str, Any]) -> Self:
        return replace(self, settings=self.settings.changed(values))

    def defaults(self, data: Dataset) -> dict[str, Any]:
        return self.settings.defaults(data)

    def check(self, data: Dataset) -> None:
        self.settings.check(data, self.backbone)

    def identity(self) -> list[str]:
        settings = self.settings
        registered = [type(remedy) for remedy in settings.remedies if remedy.name not in BUILT_IN]
        own_code = [code for code in (*registered, settings.own.metric, settings.own.loss) if code is not None]
        return [self.backbone, *settings.backbone.identity(settings.architecture.width), *map(fingerprint, own_code)]

    def is_fused(self, device: torch.device) -> bool:
        return device.type == "cpu" and fused() and self.settings.backbone.fused

    def estimate(self, data: Dataset) -> Estimate:
        return Estimate(data, self.settings)

    def cost(self, data: Dataset) -> Cost:
        estimate = self.estimate(data)
        return Cost(
            seconds_to_prepare=estimate.seconds_to_prepare(),
            seconds_per_epoch=estimate.seconds_per_epoch(),
            epochs=self.settings.selection.epochs,
            least_bytes=min(estimate.bytes(recompute=False), estimate.bytes(recompute=True)),
        )

    def memory(self, data: Dataset, device: torch.device | None) -> int:
        return self.estimate(data).plan(device).needed

    def inputs(self, data: Dataset, scaler: Scaler, device: torch.device, edge_types: Sequence[str] = ()) -> Inputs:
        """What the stack takes. `data` already has the features that the settings add."""
        return prepare(data, scaler, device, self.settings.at("features"), self.settings.wiring, edge_types)

    def fit(self, problem: Problem, device: torch.device, limits: Limits) -> Fitted:
        plan, preparation = self.estimate(problem.data).plan(device), self.settings.preparation
        data = preparation.with_added_features(problem.data)
        train, is_blanked = problem.split.train, problem.origin.missing is not None
        model = NetworkModel(
            task=problem.task,
            encoding=data.encoding,
            origin=problem.origin,
            learner=self,
            edge_features=data.edges.num_features,
            edge_types=self.settings.wiring.ranked_types(data.edges),
            labels=SavedLabels.of(data, train, is_blanked) if self.settings.at("labels") else None,
            scaler=preparation.fit_scaler(data, train),
            stacks=(),
        )
        inputs = model.first_inputs(data, device)
        notes = self.settings.notes(data)
        notes += [note for remedy in self.settings.remedies for note in remedy.notes(data, inputs.graph)]
        if plan.recompute:
            notes.append(f"States are recomputed, to train within about {memory.size(plan.needed)}.")
        for note in notes:
            progress.say(note)
        model, inputs, history = self._train_in_rounds(model, inputs, problem, plan.recompute, limits)
        fitted, interrupted = finish(lambda: self._with_scores_by_head(model, inputs, problem, history, notes))
        if interrupted and history.status != "diverged":
            history.status = "interrupted"
        return fitted

    def load(self, description: Mapping[str, Any], tensors: dict[str, Tensor], device: torch.device) -> Model:
        centre, scale = (np.array(description["feature_scaler"][name], np.float32) for name in ("centre", "scale"))
        model = NetworkModel(
            **Model.described_fields(description),
            learner=self,
            edge_features=description["edge_features"],
            edge_types=tuple(description.get("edge_types", ())),
            labels=SavedLabels.from_tensors(tensors) if self.settings.at("labels") else None,
            scaler=Scaler(self.settings.preparation.scaling, centre, scale),
            stacks=(),
        )
        with torch.random.fork_rng(devices=[]):
            stacks = tuple(model.new_stack(device) for _ in range(description["stacks"]))
        weights = {name: tensor for name, tensor in tensors.items() if not name.startswith(PREFIX)}
        nn.ModuleList(stacks).eval().load_state_dict(weights)
        return replace(model, stacks=stacks)

    def _train_in_rounds(
        self, model: NetworkModel, inputs: Inputs, problem: Problem, recompute: bool, limits: Limits
    ) -> tuple[NetworkModel, Inputs, History]:
        """Train once, and then again on a rewired graph for as long as a remedy asks and validation improves."""

        def train(inputs: Inputs) -> tuple[Stack, History]:
            stack = model.new_stack(inputs.graph.device)
            stack.recompute = recompute
            if rank := ranks.process().rank:  # Every process starts from the same weights, but draws its own dropout.
                torch.manual_seed(int(torch.randint(2**31, ())) + rank)
            y, seed = problem.data.y, problem.origin.seed
            inputs = localised(inputs) if may_renumber(self.settings, problem.task) else inputs
            return stack, Trainer(stack, inputs, y, problem.split, problem.task, self.settings, seed, limits).fit()

        stack, history = train(inputs)
        stacks = [stack]
        try:
            while history.status == "done" and len(stacks) <= sum(remedy.rounds() for remedy in self.settings.remedies):
                rewired = model.rewired(inputs, stacks[-1])
                stack, attempt = train(rewired)
                if attempt.status == "interrupted":
                    raise KeyboardInterrupt
                if attempt.status == "diverged" or attempt.best_merit <= history.best_merit:
                    break
                stacks, inputs, history = [*stacks, stack], rewired, attempt
        except KeyboardInterrupt:
            history.status = "interrupted"
        return replace(model, stacks=tuple(stacks)), inputs, history

    def _with_scores_by_head(
        self, model: NetworkModel, inputs: Inputs, problem: Problem, history: History, notes: list[str]
    ) -> Fitted:
        """Score each head and each prefix of heads on validation, and trim the model if the settings ask for it."""
        selection = self.settings.selection
        heads, prefixes = scores_by_head(model.head_logits(inputs, problem.split.val), problem, history)
        if prefixes and selection.trim is not None:
            model = model.trimmed(selection.trimmed_depth(prefixes))
            trimming = (
                f"Trimmed from {self.depth} layers to {model.learner.depth}, the fewest whose validation "
                f"{self.metric} is within {selection.trim:.1%} of the best prefix's."
            )
            progress.say(trimming)
            notes = [*notes, trimming]
        return Fitted(
            model=model,
            depth=model.learner.depth,
            history=history,
            logits=lambda rows: model.head_logits(inputs, rows).mean(0).numpy(),
            heads=heads,
            prefixes=prefixes,
            notes=notes,
        )


def scores_by_head(logits: Tensor, problem: Problem, history: History) -> tuple[list[float], list[float]]:
    """From the validation logits, the score of each head and of each prefix of heads."""
    if len(logits) == 1 or history.status == "diverged":
        return [], []
    y, means = problem.data.y[problem.split.val], logits.cumsum(0) / torch.arange(1, len(logits) + 1)[:, None, None]
    return [problem.task.score(head, y) for head in logits.numpy()], [problem.task.score(m, y) for m in means.numpy()]
