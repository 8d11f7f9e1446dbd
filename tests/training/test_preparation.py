from dataclasses import replace

import numpy as np
import pytest
from samples import graph_data, node_data
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from unsmooth.errors import InputError
from unsmooth.training.preparation import Preparation
from unsmooth.training.process import parse_device


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kind", "norm"), [("rows", "l1"), ("unit", "l2")])
def test_rows_are_scaled_and_an_empty_one_stays_empty(form, kind, norm):
    data = node_data()
    data.x[3] = 0
    scaled = Preparation(scaling=kind).fit_scaler(data, np.arange(5))(form(data.x), None)
    np.testing.assert_allclose(sparse.csr_array(scaled).toarray(), normalize(data.x, norm), atol=1e-6)


def test_standard_scaling_ignores_missing_cells_and_leaves_indicators_alone():
    data = node_data()
    unknown = np.random.default_rng(0).random(data.x.shape) < 0.3
    x = np.column_stack([50 + 9 * data.x[:, :5], data.x[:, 5] > 0]).astype("float32") * ~unknown
    scaled = Preparation(scaling="standard").fit_scaler(replace(data, x=x, unknown=unknown), np.arange(5))(x, unknown)
    wanted = np.nan_to_num(StandardScaler().fit_transform(np.where(unknown, np.nan, x)))
    np.testing.assert_allclose(scaled, np.column_stack([wanted[:, :5], x[:, 5]]), atol=1e-4)


def test_a_graph_task_is_scaled_by_its_training_graphs():
    data = graph_data()
    scaler = Preparation(scaling="standard").fit_scaler(data, np.arange(10))
    np.testing.assert_allclose(scaler.centre, data.x[: data.ptr[10]].mean(0), atol=1e-6)


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta"])
def test_a_device_that_cannot_be_used_is_refused(name):
    with pytest.raises(InputError, match="--device cpu"):
        parse_device(name)
