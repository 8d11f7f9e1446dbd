import numpy as np
import pytest
from samples import node_data
from scipy import special

from unsmooth.models.ensemble import widening
from unsmooth.studies.search.blend import blend
from unsmooth.studies.search.blender import Blender

TARGETS = {kind: node_data(kind).task.target for kind in ("classification", "multilabel", "regression")}


def blended(kind, y, logits, validation_rows=None):
    """Its regression targets are fitted as they are."""
    return blend(TARGETS[kind], y, logits, validation_rows or len(y))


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
    found = blended(kind, y, [wrong])
    link = (lambda v: special.softmax(v, 1)) if kind == "classification" else special.expit
    assert abs(link(found.scales[0] * wrong + found.bias) - link(z)).max() < 0.03


def test_a_few_labels_without_an_error_do_not_make_it_certain():
    y = np.arange(12) % 3
    scale, bias = Blender(TARGETS["classification"], y[:, None].astype(float)).calibration(np.eye(3)[y])
    assert 0.8 < special.softmax(scale * np.eye(3)[0] + bias)[0] < 0.99


def test_models_that_err_apart_share_the_weight_and_noise_gets_none():
    random = np.random.default_rng(0)
    y = random.normal(size=(2000, 2))
    found = blended("regression", y, [random.normal(size=y.shape), *(y + 0.5 * random.normal(size=(2, *y.shape)))])
    assert sorted(found.members) == [1, 2]
    assert found.shares == pytest.approx([0.5, 0.5], abs=0.1)


def test_intervals_from_19_labels_hold_nine_new_values_in_ten_and_from_8_there_are_none():
    random, held = np.random.default_rng(0), []
    for _ in range(150):
        y = random.normal(size=(19, 2))
        y[8:, 1] = np.nan
        first, second = blended("regression", y, [np.zeros((19, 2))]).margin
        held.append(special.erf(first / 2**0.5))
        assert second is None
    assert np.mean(held) == pytest.approx(0.9, abs=0.015)


def test_cross_validated_models_are_weighed_on_all_labels_and_not_by_their_luck_on_a_few():
    random = np.random.default_rng(0)
    y = random.normal(size=(1000, 2))
    sound, lucky = y + [[[0.3]], [[1.0]]] * random.normal(size=(2, *y.shape))
    lucky[:20] = y[:20]
    network = y[:20] + 2 * random.normal(size=(20, 2))
    found = blended("regression", y, [network, lucky, sound], validation_rows=20)
    assert found.members[0] == 2
    assert found.shares[0] > 0.8


def test_a_network_that_is_clearly_better_wins_against_cross_validated_models():
    random = np.random.default_rng(0)
    y = random.normal(size=(500, 2))
    trees, network = y + [[[1.0]], [[0.2]]] * random.normal(size=(2, *y.shape))
    found = blended("regression", y, [trees, network[:200]], validation_rows=200)
    assert found.members[0] == 1
    assert found.shares[0] > 0.8
    assert blended("regression", y, [trees, network[:100]], validation_rows=100).shares == [0.5, 0.5]


def test_intervals_are_wider_where_the_members_disagree_and_hold_nine_new_values_in_ten():
    random = np.random.default_rng(0)
    y, is_hard = random.normal(size=(8000, 2)), np.arange(8000) % 2 > 0
    logits = y + np.where(is_hard, 1, 0.3)[:, None] * random.normal(size=(4, *y.shape))
    found = blended("regression", y[:4000], list(logits[:, :4000]))
    weights, new = np.array(found.scales)[:, None, None], logits[found.members, 4000:]
    widths = found.margin * widening(new, weights, np.array(found.spread))
    assert (abs((weights * new).sum(0) - y[4000:]) <= widths).mean() == pytest.approx(0.9, abs=0.015)
    assert widths[is_hard[4000:]].mean() > 2 * widths[~is_hard[4000:]].mean()
