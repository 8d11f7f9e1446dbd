"""Known labels as inputs: they reach the other nodes, and never the node that they belong to."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import node_data, random_edges, with_edges

import unsmooth
from unsmooth.data.dataset import Listing
from unsmooth.errors import InputError
from unsmooth.models.registry import resolve
from unsmooth.training.loop import Trainer

DATA = node_data()
TRAIN = DATA.public_splits[0].train


def train(data=DATA, **keywords):
    return unsmooth.train(data, progress=False, **{"method": "labels", "depth": 3, "width": 8, "epochs": 2} | keywords)


def with_another_label(model, row):
    y = model.labels.y.copy()
    y[row] = y[row] + 50 if model.task.target.kind == "regression" else y[row] == 0
    return replace(model, labels=replace(model.labels, y=y))


@pytest.mark.parametrize("kind", ["classification", "regression", "multilabel"])
@pytest.mark.parametrize("method", ["labels", "prenorm+labels+dsgnn+virtualnode+batchnorm"])
def test_no_prediction_or_embedding_changes_with_its_own_label(kind, method):
    data = node_data(kind)
    model = train(data, method=method).model
    for view in ("logits", "embeddings"):
        before = getattr(model, view)(data)
        after = {row: getattr(with_another_label(model, row), view)(data) for row in (0, 7, 20)}
        assert all(np.array_equal(before[row], changed[row]) for row, changed in after.items())
        assert any(not np.array_equal(before, changed) for changed in after.values())


@pytest.mark.parametrize("settings", [{}, {"partitions": 4, "partitions_per_batch": 2}])
def test_no_row_that_a_training_step_scores_changes_with_its_own_label(settings):
    model = train(method="prenorm+labels+dropedge+batchnorm", **settings).model

    def first_epoch(model):
        """The logits of the rows that reach the loss, with weights that do not move."""
        torch.manual_seed(0)
        scores, stack = {}, model.new_stack(torch.device("cpu"))
        trainer = Trainer(
            stack, model.inputs(DATA), DATA.y, DATA.public_splits[0], model.task, model.learner.settings, 0
        )
        loss, trainer.optimizer.step = trainer.train_loss, lambda: None

        def recorded(logits, rows, total):
            scores.update(zip(rows.tolist(), logits[0].tolist(), strict=True))
            return loss(logits, rows, total)

        trainer.train_loss = recorded
        trainer.train_pass()
        return scores

    scores = first_epoch(model)
    assert len(scores) == pytest.approx(0.3 * len(TRAIN), abs=1)
    assert all(first_epoch(with_another_label(model, row))[row] == scores[row] for row in scores)
    assert any(first_epoch(with_another_label(model, row)) != scores for row in TRAIN if row not in scores)


def test_labels_tell_what_the_features_do_not():
    data = node_data(nodes=300)
    data = replace(data, x=np.ones_like(data.x))
    plain, labelled = (train(data, method=method, depth=2, epochs=60, dropout=0) for method in ("plain", "labels"))
    assert plain.test < 0.45 < 0.65 < labelled.test


def test_the_training_graph_uses_the_saved_labels_and_no_others_also_when_it_has_grown():
    model = train().model
    assert np.array_equal(model.logits(replace(DATA, y=(DATA.y + 1) % 3)), model.logits(DATA))
    grown = replace(DATA, x=np.vstack([DATA.x[:2], DATA.x]), y=np.full((62, 1), np.nan))
    listing = Listing(id_name="id", ids=np.array(["new", "newer", *map(str, range(60))]), rows=np.arange(62))
    grown = with_edges(replace(grown, listing=listing), np.hstack([[[0], [1]], DATA.edges.index + 2]))
    np.testing.assert_allclose(model.logits(grown)[2:], model.logits(DATA), atol=1e-6)


@pytest.mark.filterwarnings("ignore::unsmooth.InputWarning")
@pytest.mark.parametrize(
    "other",
    [with_edges(DATA, random_edges(60, 0.1, seed=1)), replace(DATA, x=node_data(seed=1).x)],
    ids=["edges", "features"],
)
def test_another_graph_with_the_same_ids_uses_the_labels_given_with_it(other):
    model = train().model
    with pytest.warns(unsmooth.InputWarning, match="uses the 60 labels given with it"):
        logits = model.logits(other)
    assert np.array_equal(with_another_label(model, 3).logits(other), logits)
    y = other.y.copy()
    y[50] = y[50] == 0
    changed = model.logits(replace(other, y=y))
    assert np.array_equal(changed[50], logits[50])
    assert not np.array_equal(changed, logits)


def test_a_pinned_model_keeps_its_labels_when_the_data_is_altered():
    model = train().model
    pinned, shuffled = model.pinned_to(DATA), replace(DATA, x=DATA.x[::-1].copy())
    assert np.array_equal(pinned.logits(DATA), model.logits(DATA))
    assert np.array_equal(pinned.logits(shuffled), pinned.logits(replace(shuffled, y=(DATA.y + 1) % 3)))


def test_rewiring_by_predictions_is_refused():
    with pytest.raises(InputError, match="own edges"):
        resolve(DATA, "labels+adaedge")
