"""The learner for a user's own PyG model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from unsmooth import progress
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.graph import Operator
from unsmooth.models.fingerprint import fingerprint
from unsmooth.models.learner import Fitted
from unsmooth.models.model import Model
from unsmooth.models.model_function import ModelFunction
from unsmooth.models.network import Network, scores_by_head
from unsmooth.models.own_model import OwnModel
from unsmooth.models.problem import Problem
from unsmooth.nn.backbones.adapter import normalises_symmetrically
from unsmooth.nn.calling import arguments
from unsmooth.nn.own_stack import OwnStack
from unsmooth.nn.pyg_graphs import PyGDataset
from unsmooth.nn.states import StateFinder
from unsmooth.nn.supervision import DeepSupervision, PoolName
from unsmooth.remedies.dropedge import DropEdge
from unsmooth.remedies.dsgnn import DSGNN
from unsmooth.training.loop import Trainer, infer
from unsmooth.training.process import CPU, seeded
from unsmooth.training.selection import Limits

# The user's function decides all the others.
LOOP_SETTINGS = (
    *("depth", "epochs", "patience", "metric", "select", "loss", "class_weights", "label_smoothing", "batch_size"),
    *("optimizer", "lr", "momentum", "weight_decay", "schedule", "halve_every"),
)


class Specimen(NamedTuple):
    """What one untrained model shows of the function that built it."""

    name: str
    fingerprint: str
    is_symmetric: bool
    caches_graph: bool


@dataclass(frozen=True)
class OwnNetwork(Network):
    """Our loop around the user's model. The backbone in its settings is never built, and only estimates its cost."""

    function: ModelFunction

    @cached_property
    def specimen(self) -> Specimen:
        with seeded(0, CPU):
            model, other = self.function.build(self.depth), self.function.build(self.depth)
        trained = {id(weight) for weight in model.parameters() if weight.requires_grad}
        if any(id(weight) in trained for weight in other.parameters()):
            raise InputError("model= must build a new model at each call, or each run would continue the one before.")
        return Specimen(
            name=type(model).__name__,
            fingerprint=fingerprint(model, self.function.layers, self.function.inputs),
            is_symmetric=normalises_symmetrically(model),
            caches_graph=any(getattr(module, "cached", False) is True for module in model.modules()),
        )

    @property
    def backbone(self) -> str:
        return f"custom:{self.specimen.name}"

    @property
    def aggregation(self) -> Operator:
        return "symmetric" if self.specimen.is_symmetric else "row"

    def flat(self) -> dict[str, Any]:
        remedies = [remedy for remedy in self.settings.remedies if not isinstance(remedy, DSGNN)]
        names = {*LOOP_SETTINGS, *(name for remedy in remedies for name in remedy.flat())}
        return {name: value for name, value in super().flat().items() if name in names}

    def defaults(self, data: Dataset) -> dict[str, Any]:
        own = self.flat()
        defaults = {name: value for name, value in super().defaults(data).items() if name in own}
        return defaults | {"head": "linear", "scaling": "none"}

    def check(self, data: Dataset) -> None:
        if data.links is not None:
            raise InputError("A model= of your own cannot predict links here. Give its convolution as the backbone.")
        for remedy in self.settings.remedies:
            if not isinstance(remedy, DSGNN | DropEdge) and remedy.stages() != ["penalty"]:
                raise InputError(
                    f"{remedy.name} changes the inside of a model, so it cannot be added to a model= of your own. "
                    "Use dsgnn, tgcl, dropedge, or another remedy that only adds a loss."
                )
        if self.specimen.caches_graph and (data.task.level.many_graphs or self.settings.at("graph")):
            raise InputError("A layer with cached=True would ignore every graph but its first. Leave that out.")
        super().check(data)

    def identity(self) -> list[str]:
        return [*super().identity(), self.specimen.fingerprint]

    def is_fused(self, device: torch.device) -> bool:
        return False

    def memory(self, data: Dataset, device: torch.device | None) -> int:
        """That of our own stack at this depth. It is too rough to refuse a run by."""
        return self.estimate(data).bytes(recompute=False)

    def fit(self, problem: Problem, device: torch.device, limits: Limits) -> Fitted:
        data, task, seed = problem.data, problem.task, problem.origin.seed
        stack = self._new_stack(data, device)
        notes = [note for remedy in self.settings.remedies for note in remedy.notes(data, stack.inputs.graph)]
        for note in notes:
            progress.say(note)
        history = Trainer(stack, stack.inputs, data.y, problem.split, task, self.settings, seed, limits).fit()

        def head_logits(rows: np.ndarray) -> Tensor:
            return infer(stack, task.level.inference_batches(stack.inputs, rows)).cpu()

        heads, prefixes = scores_by_head(head_logits(problem.split.val), problem, history)
        return Fitted(
            model=OwnModel(
                task=task,
                encoding=data.encoding,
                origin=problem.origin,
                learner=self,
                module=stack.module,
                as_given=isinstance(data, PyGDataset),
            ),
            depth=self.depth,
            history=history,
            logits=lambda rows: head_logits(rows).mean(0).numpy(),
            heads=heads,
            prefixes=prefixes,
            notes=notes,
        )

    def load(self, description: Mapping[str, Any], tensors: dict[str, Tensor], device: torch.device) -> Model:
        own = description["own_model"]
        if own["needs_inputs"] and self.function.inputs is None:
            raise InputError("This model was trained with inputs=. Pass that function to load_model too.")
        with seeded(0, CPU):
            module = self.function.build(self.depth)
            module = DeepSupervision.with_layout(module, own["supervision"]) if own["supervision"] else module
        try:
            module.load_state_dict(tensors)
        except RuntimeError as error:
            raise InputError(f"model= does not build the {description['backbone']} that was saved. {error}") from None
        learner = replace(self, function=replace(self.function, layers=own["layers"]))
        fields = Model.described_fields(description)
        return OwnModel(**fields, learner=learner, module=module.to(device).eval(), as_given=own["as_given"])

    def _new_stack(self, data: Dataset, device: torch.device) -> OwnStack:
        model, layers, inputs = self.function.build(self.depth).to(device), self.function.layers, self.function.inputs
        stack = OwnStack(model, data, inputs, device).eval()
        example: Any = stack.example()
        if any(isinstance(remedy, DSGNN) for remedy in self.settings.remedies):
            if inputs is not None:
                args, kwargs = arguments(model, example, inputs)
                example = kwargs or args
            pool: PoolName | None = "mean" if data.task.level.many_graphs else None
            stack.module = DeepSupervision(model, data.task.target.outputs, example, layers, pool=pool)
        finder = StateFinder(model, layers)  # It refuses layers that the model lacks, also where no remedy needs them.
        stack.finder = finder if self.settings.at("penalty") else None
        stack.drops_edges = bool(self.settings.at("graph"))
        return stack
