import numpy as np
import pytest
import zoo
from samples import graph_data, node_data
from sklearn.metrics import accuracy_score, log_loss, mean_absolute_error
from torch.nn import functional as F

import unsmooth
from unsmooth import InputError

SMALL = {"depth": 2, "epochs": 8, "progress": False}


def accuracy(y, probabilities):
    return accuracy_score(y, probabilities.argmax(1))


@pytest.mark.parametrize("model", [None, zoo.Stacked])
def test_a_callback_sees_each_epoch_and_changes_nothing(model):
    seen = []
    result = unsmooth.train(node_data(), model=model, callbacks=[seen.append], **SMALL)
    assert [epoch.number for epoch in seen] == list(range(1, 9))
    assert {name: [getattr(epoch, name) for epoch in seen] for name in result.history} == result.history
    plain = unsmooth.train(node_data(), model=model, **SMALL)
    assert (result.key, result.history) == (plain.key, plain.history)


@pytest.mark.parametrize(
    ("data", "own", "ours", "name"),
    [
        (node_data, {"metric": accuracy, "loss": F.cross_entropy}, {}, "own accuracy"),
        (
            graph_data,
            {"metric": mean_absolute_error, "loss": F.mse_loss},
            {"metric": "mae"},
            "mean_absolute_error (lower is better)",
        ),
    ],
)
def test_functions_that_equal_ours_give_our_results(data, own, ours, name):
    found, expected = (unsmooth.train(data(), method="dsgnn", **keywords, **SMALL) for keywords in (own, ours))
    for part, values in expected.history.items():
        assert found.history[part] == pytest.approx(values, rel=1e-4)
    assert (found.metric, found.settings["loss"]) == (name, own["loss"].__name__)
    assert (found.best_epoch, found.test) == (expected.best_epoch, pytest.approx(expected.test, rel=1e-4))


def test_the_loss_is_the_one_that_is_trained_on():
    def always_the_first(logits, labels):
        return F.cross_entropy(logits, 0 * labels)

    result = unsmooth.train(node_data(), loss=always_the_first, select="loss", **SMALL)
    assert set(result.model.predict(node_data()).prediction) == {"a"}


def test_a_metric_to_minimise_chooses_its_lowest_epoch_and_the_folder_needs_no_code(tmp_path, command):
    data = node_data()
    result = unsmooth.train(data, metric=log_loss, lr=0.5, out=tmp_path, **SMALL)
    assert result.best_epoch == 1 + np.argmin(result.history["val"]) != 1 + np.argmax(result.history["val"])
    model, test = unsmooth.load_model(tmp_path), data.public_splits[0].test
    assert result.test == pytest.approx(log_loss(data.y[test, 0], model.outputs(data)[test]))
    assert model.task.metric == "accuracy"
    assert command("report", tmp_path)[0] == 0
    assert "Validation log_loss (lower is better)" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"metric": accuracy_score}, "failed on labels and probabilities"),
        ({"metric": lambda y, p: 1}, "its direction is unknown"),
        ({"loss": lambda logits, y: logits.sum(1)}, "must return one number"),
        ({"loss": lambda logits, y: logits.detach().sum()}, "must return one number"),
        ({"loss": F.cross_entropy, "label_smoothing": 0.1}, "a setting of our loss"),
        ({"callbacks": ["log"]}, "a list of functions"),
        ({"callbacks": [print], "backbone": "trees"}, "are for networks"),
    ],
)
def test_bad_functions_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        unsmooth.train(node_data(), progress=False, **keywords)
