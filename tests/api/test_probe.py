from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import samples
import torch
from torch_geometric.data import Data

import unsmooth
from unsmooth.data.splits import make_split

QUICK = {"depth": 3, "width": 8, "epochs": 20, "progress": False}


def ring(nodes, y, shift):
    ends = torch.arange(nodes)
    edges = torch.stack([ends, ends.roll(1)])
    x = torch.tensor(np.random.default_rng(nodes).normal(size=(nodes, 4))).float() + shift
    return Data(x=x, edge_index=torch.cat([edges, edges.flip(0)], 1), y=y)


@pytest.fixture(scope="module")
def data():
    y = torch.arange(90) // 30
    return unsmooth.load(ring(90, y, 2 * torch.eye(4)[y]), split="0.4/0.4/0.2", missing="rows:0.1")


@pytest.fixture(scope="module")
def result(data):
    return unsmooth.train(data, method="batchnorm+dsgnn", seed=3, **QUICK)


def test_a_result_is_measured_at_every_layer(data, result):
    table = unsmooth.probe(result, data)
    assert list(table["layer"]) == [1, 2, 3] and table.notna().all(axis=None)
    assert (table["gradient_norm"] > 0).all() and (table["linear_probe"] > 0.8).all()


def test_a_reloaded_model_measures_the_same(data, result, tmp_path):
    result.model.save(tmp_path)
    reloaded = unsmooth.probe(unsmooth.load_model(tmp_path), data)
    pd.testing.assert_frame_equal(reloaded, unsmooth.probe(result, data))


def test_test_labels_change_nothing(data, result):
    y, test = data.y.copy(), make_split(data, 3).test
    y[test] = (y[test] + 1) % 3
    pd.testing.assert_frame_equal(unsmooth.probe(result, replace(data, y=y)), unsmooth.probe(result, data))


def test_the_model_is_left_as_found(data, result):
    stack, random = result.model.stacks[-1].train(), torch.get_rng_state()
    before = {name: tensor.clone() for name, tensor in stack.state_dict().items()}
    with torch.inference_mode():
        assert (unsmooth.probe(result, data)["gradient_norm"] > 0).all()
    assert all(module.training for module in stack.modules())
    assert all(torch.equal(tensor, before[name]) for name, tensor in stack.state_dict().items())
    assert all(parameter.grad is None for parameter in stack.parameters())
    assert torch.equal(random, torch.get_rng_state())


@pytest.mark.parametrize("method", ["plain", "jknet", "dagnn"])
def test_a_graph_task(method):
    graphs = [ring(5 + g, torch.tensor([g % 2]), 2 * (g % 2)) for g in range(30)]
    table = unsmooth.probe(unsmooth.train(graphs, method=method, **QUICK), graphs)
    assert list(table["linear_probe"]) == [1, 1, 1]
    assert (table["gradient_norm"] > 0).all()


def test_bad_input(data, result):
    with pytest.raises(unsmooth.InputError, match="layers= is for PyG models"):
        unsmooth.probe(result, data, layers=[1])
    with pytest.raises(unsmooth.InputError, match="diverged"):
        unsmooth.probe(unsmooth.train(data, lr=1e30, **QUICK), data)
    other = ring(9, torch.arange(9) % 3, 0)
    other.x = other.x[:, :2]
    with pytest.raises(unsmooth.InputError, match="features"):
        unsmooth.probe(result, other)


def test_it_uses_the_trainings_split_and_blanked_cells_and_so_no_test_label(tmp_path):
    data, options = samples.node_data(), {"split": "0.3/0.3/0.4", "missing": "rows:0.9"}
    unsmooth.train(data, epochs=2, seed=1, progress=False, **options).model.save(tmp_path)
    model, y = unsmooth.load_model(tmp_path), data.y.copy()
    y[make_split(unsmooth.load(data, **options), 1).test] = 0
    table = unsmooth.probe(model, data)
    assert table.equals(unsmooth.probe(model, replace(data, y=y)))
    assert table["row_diff"][0] < unsmooth.probe(model, data, missing="rows:0.01")["row_diff"][0]


def test_it_reads_the_file_that_the_model_was_trained_on(tmp_path):
    file = tmp_path / "chains.csv"
    file.write_text("smiles,a,b\n" + "".join(f"{'C' * n},{n / 3},{n / 7}\n" for n in range(1, 21)))
    assert len(unsmooth.probe(unsmooth.train(file, target="b", depth=3, epochs=1, progress=False), file)) == 3
