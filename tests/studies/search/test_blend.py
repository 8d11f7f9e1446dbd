import numpy as np
import pytest
from samples import node_data
from scipy import special

from unsmooth.studies.search.blend import Blender


def blender(kind, y):
    """Its regression targets are fitted as they are."""
    return Blender(node_data(kind).task.target, y)


def drawn(kind, rows):
    """True logits, and labels drawn from them."""
    random = np.random.default_rng(0)
    if kind == "classification":
        z = random.normal(size=(rows, 3))
        return z, (z + random.gumbel(size=z.shape)).argmax(1)[:, None].astype(float)
    z = random.normal(size=(rows, 2))
    y = (z + random.logistic(size=z.shape) > 0).astype(float)
    y[::3, 0] = np.nan
    return z, y


@pytest.mark.parametrize("kind", ["classification", "multilabel"])
def test_calibration_undoes_overconfidence_and_a_wrong_prior(kind):
    z, y = drawn(kind, 20000)
    wrong = 4 * z + np.eye(z.shape[1])[0] * 3
    blend = blender(kind, y).blend([wrong])
    link = (lambda v: special.softmax(v, 1)) if kind == "classification" else special.expit
    assert abs(link(blend.scales[0] * wrong + blend.bias) - link(z)).max() < 0.03


def test_a_few_labels_without_an_error_do_not_make_it_certain():
    y = np.arange(12) % 3
    scale, bias = blender("classification", y[:, None].astype(float)).calibration(np.eye(3)[y])
    assert 0.8 < special.softmax(scale * np.eye(3)[0] + bias)[0] < 0.99


def test_models_that_err_apart_share_the_weight_and_noise_gets_none():
    random = np.random.default_rng(0)
    y = random.normal(size=(2000, 2))
    blend = blender("regression", y).blend(
        [random.normal(size=y.shape), *(y + 0.5 * random.normal(size=(2, *y.shape)))]
    )
    assert sorted(blend.members) == [1, 2]
    assert blend.shares == pytest.approx([0.5, 0.5], abs=0.1)


def test_intervals_from_19_labels_hold_nine_new_values_in_ten_and_from_8_there_are_none():
    random, held = np.random.default_rng(0), []
    for _ in range(150):
        y = random.normal(size=(19, 2))
        y[8:, 1] = np.nan
        first, second = blender("regression", y).blend([np.zeros((19, 2))]).margin
        held.append(special.erf(first / 2**0.5))
        assert second is None
    assert np.mean(held) == pytest.approx(0.9, abs=0.015)
