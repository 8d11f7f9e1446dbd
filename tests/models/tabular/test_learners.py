from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import graph_data, node_data, with_edges
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

import unsmooth
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError
from unsmooth.features.fingerprints import morgan_counts, tanimoto
from unsmooth.models.problem import Problem
from unsmooth.models.registry import resolve
from unsmooth.models.run import run
from unsmooth.models.tabular.learner import fold_rows, sample_rows
from unsmooth.models.tabular.node_table import NodeTable
from unsmooth.models.tabular.wide import OutOfFoldRidge

MOLECULES = Path(__file__).parents[3] / "examples" / "molecules.csv"
NODES = node_data(nodes=120)


def train(data, backbone="trees", out=None, **settings):
    few = {"trees.rounds": 15, "trees.rate": 0.3} if backbone == "trees" else {}
    own = {f"{backbone}.{name}": value for name, value in settings.items()}
    return unsmooth.train(data, backbone=backbone, out=out, progress=False, **few | own)


def table_values(data, rows=None):
    problem = Problem.of(data, 0, data.task.metric)
    return NodeTable.fitter(problem, 2)(problem.split.train if rows is None else rows)[1]


@pytest.mark.parametrize("ensemble", ["boosted", "extra"])
@pytest.mark.parametrize("kind", ["classification", "regression", "multilabel"])
@pytest.mark.parametrize("level", ["node", "graph"])
def test_trees_learn_every_task_and_reload_without_a_pickle(level, kind, ensemble, tmp_path):
    data = node_data(kind, 120) if level == "node" else graph_data(kind, 90)
    result = train(data, ensemble=ensemble, leaf_size=3)
    assert result.test < 35 if kind == "regression" else result.test > 0.85
    result.model.save(tmp_path)
    assert np.array_equal(unsmooth.load_model(tmp_path).outputs(data), result.model.outputs(data))


def test_the_kernel_machine_is_a_support_vector_regression_on_tanimoto_similarity(tmp_path):
    data = unsmooth.load(MOLECULES, target="logp")
    rows, counts = make_split(data, 0).train, morgan_counts(data.smiles)
    y = data.y[rows, 0]
    oracle = SVR(kernel="precomputed", C=4).fit(tanimoto(counts[rows], counts[rows]), (y - y.mean()) / y.std())
    expected = oracle.predict(tanimoto(counts, counts[rows])) * y.std() + y.mean()
    assert np.allclose(train(data, "kernel").model.outputs(data)[:, 0], expected, atol=1e-3)
    (model := train(data, "kernel", descriptors="basic").model).save(tmp_path)
    assert np.array_equal(unsmooth.load_model(tmp_path).outputs(data), model.outputs(data))


@pytest.mark.parametrize("backbone", ["kernel", "trees"])
@pytest.mark.parametrize("answers", [2, 3])
def test_molecules_are_classified_alike_in_any_spelling_and_company(backbone, answers):
    table = pd.read_csv(MOLECULES)
    table = table.assign(logp=pd.qcut(table["logp"], answers, labels=list("abc"[:answers])).astype(str))
    result = train(unsmooth.load(table, target="logp"), backbone, descriptors="basic")
    assert result.train > 0.85
    one, other = (result.model.predict(pd.DataFrame({"smiles": s})) for s in (["OCC"], ["[CH3][CH2][OH]", "c1ccccc1"]))
    assert one["probability_a"][0] == pytest.approx(other["probability_a"][0], abs=1e-5)


def test_cross_validation_scores_a_row_without_its_label_and_then_learns_from_it():
    noise = replace(NODES, y=np.random.default_rng(0).integers(3, size=(120, 1)).astype(float))
    learner = resolve(
        noise, "plain", "trees", {"trees.ensemble": "extra", "trees.leaf_size": 1, "trees.folds": 3, "trees.rounds": 10}
    )
    result, val = run(noise, learner), noise.public_splits[0].val
    assert max(result.train, result.val) < 0.55
    assert (result.model.outputs(noise)[val].argmax(1) == noise.y[val, 0]).all()


def test_no_row_of_the_node_table_holds_its_own_label_or_a_held_out_one():
    words = sparse.random_array((120, 200), density=0.05, rng=0, dtype=np.float32).tocsr()
    data = replace(NODES, x=words)
    before = table_values(data)
    for node, others_change in (3, True), (70, False):
        y = data.y.copy()
        y[node] = (y[node] + 1) % 3
        after = table_values(replace(data, y=y))
        assert np.allclose(after[node], before[node], equal_nan=True, atol=1e-5)
        assert np.array_equal(after, before, equal_nan=True) != others_change


def test_the_node_table_has_the_means_of_each_direction_and_type():
    index = np.random.default_rng(0).permutation(np.argwhere(~np.eye(120, dtype=bool)))[:900].T
    data = with_edges(NODES, index, type=np.arange(900) % 2, type_names=("even", "odd"))
    values = table_values(data)
    for source, target in index[:, ::2], index[::-1, 1::2]:
        matrix = np.zeros((120, 120))
        matrix[target, source] = 1
        expected = matrix @ data.x[:, 0] / np.maximum(matrix.sum(1), 1)
        assert np.isclose(values, expected[:, None], atol=1e-5).all(0).sum() == 1


def test_the_order_of_the_nodes_changes_no_prediction(tmp_path):
    folder = MOLECULES.with_name("customers")
    pd.read_csv(folder / "nodes.csv", dtype=str)[::-1].to_csv(tmp_path / "nodes.csv", index=False)
    model = train(unsmooth.load(folder, target="segment")).model
    one, other = model.predict(folder), model.predict(nodes=tmp_path / "nodes.csv", edges=folder / "edges.csv")
    pd.testing.assert_frame_equal(one, other[::-1].reset_index(drop=True), atol=1e-4)


def test_each_fold_of_the_ridge_regression_is_that_of_scikit_learn():
    random = np.random.default_rng(0)
    x, y, folds = random.normal(size=(40, 9)).astype(np.float32), random.normal(size=(40, 2)), np.arange(40) % 3 - 1
    seen = folds == 1
    expected = Ridge(fit_intercept=False).fit(x[seen], y[seen] - y[seen].mean(0)).predict(x) + y[seen].mean(0)
    assert np.allclose(OutOfFoldRidge.fit(x, y, folds, 2)(x, 0), expected, atol=1e-4)


def test_folds_keep_groups_together_and_a_sample_keeps_the_rare_class():
    data = replace(NODES, groups=np.arange(120) // 4)
    assert all(len(rows) == 4 * len(set(rows // 4)) == 24 for rows in fold_rows(data, np.arange(120), 5))
    rare = replace(node_data(nodes=600), y=(np.arange(600)[:, None] % 30 == 0).astype(float))
    kept = sample_rows(Problem.of(rare, 0, "accuracy"), np.arange(300), 60)
    assert len(kept) == 60
    assert rare.y[kept].sum() == 10


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"backbone": "kernel"}, "needs SMILES"),
        ({"backbone": "trees", "method": "dsgnn"}, "remedy for networks"),
        ({"backbone": "trees", "epochs": 5}, "setting of networks"),
        ({"backbone": "trees", "trees.folds": 1}, "at least 2"),
        ({"backbone": "trees", "metric": "rmse"}, "does not fit"),
    ],
)
def test_what_does_not_apply_is_refused(keywords, words):
    with pytest.raises(InputError, match=words):
        unsmooth.train(NODES, **keywords)
