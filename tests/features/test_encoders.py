from types import SimpleNamespace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from unsmooth.features.encoders import CategoryEncoder, NumberEncoder, SparseEncoder


def test_numbers_are_standardised_as_by_scikit_learn():
    train, new = np.random.default_rng(0).normal(5, 2, (2, 30))
    new[0] = np.nan
    encoder = NumberEncoder.fit(SimpleNamespace(name="size", measurements=train))
    block = encoder.encode(SimpleNamespace(measurements=new))
    expected = StandardScaler().fit(train[:, None]).transform(new[:, None])
    np.testing.assert_allclose(block.x, np.nan_to_num(expected), rtol=1e-6)
    assert np.flatnonzero(block.missing).tolist() == [0]


def test_categories_are_one_hot_as_by_scikit_learn():
    unseen = []
    old = SimpleNamespace(name="area", categories_with=lambda _: (["e", "n"], np.array([1, 0, 1])))
    new = SimpleNamespace(categories_with=lambda _: (["n", "w"], np.array([1, 0, -1])))
    encoder, new.mention = CategoryEncoder.fit(old), lambda rows, _: unseen.extend(rows)
    expected = OneHotEncoder(handle_unknown="ignore").fit([["n"], ["e"]]).transform([["w"], ["n"], [""]])
    block = encoder.encode(new)
    np.testing.assert_array_equal(block.x.toarray(), expected.toarray())
    assert (block.missing.tolist(), unseen) == ([False, False, True], [True, False, False])


def test_sparse_features_are_scaled_as_by_scikit_learn_and_matched_by_name():
    x = np.array([[2.0, 0, -8], [1, 3, 0]])
    encoder = SparseEncoder.fit(("a", "b", "c"), sparse.coo_array(x))
    new = sparse.coo_array(np.column_stack([x[:, ::-1], [7, 7]]))
    np.testing.assert_allclose(encoder.encode(("c", "b", "a", "d"), new).toarray(), MaxAbsScaler().fit_transform(x))
