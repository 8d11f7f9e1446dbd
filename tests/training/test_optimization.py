import pytest
import torch
from samples import node_data

from unsmooth.models.registry import resolve
from unsmooth.training.build import build_stack


def test_adamw_shrinks_every_weight_by_its_decay_except_those_of_the_hops():
    data = node_data()
    settings = resolve(data, "gprgnn", overrides={"optimizer": "adamw", "lr": 0.1, "weight_decay": 2}).settings
    stack = build_stack(settings, data.task, 6, 0)
    before = {name: parameter.detach().clone() for name, parameter in stack.named_parameters()}
    for parameter in stack.parameters():
        parameter.grad = torch.zeros_like(parameter)
    settings.optimization.build(stack, torch.device("cpu")).step()
    for name, parameter in stack.named_parameters():
        assert parameter.detach() == pytest.approx(before[name] * (1 if name.endswith("gamma") else 0.8), rel=1e-5)
