"""Handwritten digits as a graph: a data set that needs no download."""

import numpy as np

from unsmooth.data.arrays import Arrays

NEIGHBOURS = 5
TRAIN_PER_CLASS = 5
VALIDATION = 500


def digits() -> Arrays:
    """scikit-learn's 1,797 images of 8 × 8 pixels, each joined to its nearest neighbours, with one fixed split."""
    from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    count = len(labels)
    # Pixels are whole numbers, so the distances are exact, and a tie goes to the earlier image on every machine.
    squares = (pixels**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * pixels @ pixels.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances * count + np.arange(count), NEIGHBOURS, axis=1)[:, :NEIGHBOURS]

    order = np.random.RandomState(0).permutation(count)  # The only generator whose stream NumPy will never change.
    train = np.concatenate([order[labels[order] == digit][:TRAIN_PER_CLASS] for digit in range(10)])
    val, test = np.split(order[~np.isin(order, train)], [VALIDATION])
    return Arrays(
        x=pixels / 16,
        edge_index=np.stack([np.arange(count).repeat(NEIGHBOURS), nearest.ravel()]),
        y=labels,
        masks={"train": train, "val": val, "test": test},
    )
