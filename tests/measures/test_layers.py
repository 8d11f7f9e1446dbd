from dataclasses import replace

import numpy as np
import pytest
import torch

from unsmooth import measures as m
from unsmooth.errors import InputError
from unsmooth.measures.tsne import tsne
from unsmooth.tasks.task import Task


def test_the_table_holds_the_public_measures(chain, split):
    h = torch.from_numpy(chain.x)
    table = m.measure_layers([h, h * 0, h / 0], chain, split, gradient_norms=[3, 2, 1], energy="plain")
    assert table.iloc[0].to_dict() == pytest.approx(
        {
            "layer": 1,
            **{name: getattr(m, name)(h) for name in ("row_diff", "col_diff", "mad", "effective_rank", "signal")},
            "mad_gap": m.mad_gap(h, chain.edges.index),
            "dirichlet_energy": m.dirichlet_energy(h, chain.edges.index, kind="plain"),
            "group_distance_ratio": m.group_distance_ratio(h[:60], chain.y[:60]),
            "dead_units": 0,
            "gradient_norm": 3,
            "linear_probe": 1,
        }
    )
    assert np.isfinite(table.iloc[1]).all()
    assert table.linear_probe[1] == pytest.approx(1 / 3)
    assert table.iloc[2].dropna().to_dict() == {"layer": 3, "gradient_norm": 1}


def test_measures_that_are_left_out(chain, split):
    states = [torch.from_numpy(chain.x)]
    assert list(m.measure_layers(states, chain, split, only=["mad"]).dropna(axis=1)) == ["layer", "mad"]
    absent = m.measure_layers(states, chain, None).iloc[0].isna()
    assert list(absent[absent].index) == ["group_distance_ratio", "gradient_norm", "linear_probe"]
    with pytest.raises(InputError, match="Did you mean 'mad_gap'"):
        m.measure_layers(states, chain, split, only=["madgap"])
    with pytest.raises(InputError, match="5 rows, but there are 90 nodes"):
        m.measure_layers([states[0][:5]], chain, split)


def test_test_labels_are_never_read(chain, split):
    states, y = [torch.from_numpy(chain.x)], chain.y.copy()
    y[split.test] = 0
    other = replace(chain, y=y)
    assert m.measure_layers(states, chain, split).equals(m.measure_layers(states, other, split))
    assert tsne(states, chain, split, [1]) == tsne(states, other, split, [1])


def test_linear_probe_fits_on_training_and_scores_on_validation(chain, split):
    y = chain.y.copy()
    y[split.val[:6]] = (y[split.val[:6]] + 1) % 3
    for scale in (1, 1e-30):
        assert m.linear_probe(chain.x * scale, replace(chain, y=y), split) == pytest.approx(24 / 30)
    task = Task.of(level="node", kind="classification", targets=("y",), classes=("no", "yes"), metric="roc_auc")
    binary = replace(chain, y=(chain.y == 1) * 1.0, task=task)
    assert m.linear_probe(chain.x, binary, split) == 1


@pytest.mark.parametrize(("metric", "expected"), [("rmse", 5), ("mae", 4)])
def test_linear_probe_pools_graphs_and_reports_in_the_units_of_the_target(chain, split, metric, expected):
    h = np.random.default_rng(0).normal(size=(180, 3))
    y = h.reshape(90, 2, 3).mean(1) @ [[10], [-20], [5]] + 100
    y[split.val, 0] += np.tile([1, -7], 15)
    task = Task.of(level="graph", kind="regression", targets=("y",), metric=metric)
    data = replace(chain, task=task, x=h, ptr=np.arange(0, 181, 2), y=y)
    assert m.linear_probe(h, data, split) == pytest.approx(expected, abs=0.01)


def test_linear_probe_skips_unknown_labels_and_targets_with_one_class(chain, split):
    y = np.hstack([chain.y == 0, chain.y == 1, chain.y == 7]).astype(float)
    y[::4, 0] = np.nan
    y[split.val, 1] = 1 - y[split.val, 1]
    task = Task.of(level="node", kind="multilabel", targets=("right", "inverted", "never"), metric="roc_auc")
    assert m.linear_probe(chain.x, replace(chain, task=task, y=y), split) == 0.5


def test_tsne_separates_classes_and_survives_collapse(chain, split):
    h = torch.from_numpy(chain.x) * 1e-30
    drawn = tsne([h, h[:1].expand_as(h), h / 0], chain, split, [1, 2, 3], points=70)
    assert drawn["classes"] == ["a", "b", "c"]
    assert drawn["labels"] == [0, 1, 2] * 20 + [None] * 10
    assert list(drawn["layers"]) == ["1", "2"]
    assert drawn["layers"]["2"] == [[0, 0]] * 70
    xy = torch.tensor(drawn["layers"]["1"][:60])
    nearest = torch.cdist(xy, xy).fill_diagonal_(9).argmin(1)
    assert (nearest % 3).tolist() == drawn["labels"][:60]
    with pytest.raises(InputError, match="no layer 2"):
        tsne([h], chain, split, [2])
