import copy
import pickle

import pytest
import torch
from torch_geometric import nn as pyg

import unsmooth


@pytest.fixture
def graph():
    torch.manual_seed(0)
    return torch.randn(30, 6), torch.randint(30, (2, 90))


@pytest.mark.filterwarnings("error::unsmooth.InputWarning")
@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GAT, pyg.GraphSAGE, pyg.GIN])
def test_outputs_gradients_and_weights_stay_as_they_were(graph, kind):
    model = kind(6, 8, 3, 2)
    before, weights = copy.deepcopy(model), list(model.parameters())
    assert unsmooth.accelerate(unsmooth.accelerate(model)) is model
    assert {type(conv).__module__ for conv in model.convs} == {"unsmooth.nn.conv"}
    assert all(old is new for old, new in zip(weights, model.parameters(), strict=True))
    assert list(model.state_dict()) == list(before.state_dict())
    results = [[out := m(*graph), *torch.autograd.grad(out.sin().sum(), m.parameters())] for m in (model, before)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(pickle.loads(pickle.dumps(model))(*graph), results[0][0])
    torch.testing.assert_close(model.double()(graph[0].double(), graph[1]).float(), results[0][0])


def test_it_names_the_layers_that_it_cannot_speed_up(graph):
    class Doubled(pyg.GCNConv):
        def message(self, x_j, edge_weight):
            return 2 * super().message(x_j, edge_weight)

    convs = [pyg.GCNConv(6, 6), pyg.GATv2Conv(6, 6), pyg.SAGEConv(6, 6, "max"), Doubled(6, 6)]
    model = pyg.Sequential("x, edge_index", [(conv, "x, edge_index -> x") for conv in convs])
    expected = model(*graph)
    names = r"3 of 4 .*module_1 \(GATv2Conv has no kernel.*module_2 \(aggr=max.*module_3 \(Doubled is a subclass"
    with pytest.warns(unsmooth.InputWarning, match=names):
        torch.testing.assert_close(unsmooth.accelerate(model)(*graph), expected)
    with pytest.warns(unsmooth.InputWarning, match="float32 on the CPU"):
        unsmooth.accelerate(pyg.GCN(6, 8, 2).double())
    with pytest.warns(unsmooth.InputWarning, match="no PyG convolution"):
        unsmooth.accelerate(torch.nn.Linear(2, 2))
