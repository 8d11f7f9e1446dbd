from pathlib import Path

import pytest

from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError


def test_loose_keywords():
    options = DataOptions.of(target="y", use=["a", 2], nodes=Path("n.csv"), split=(6, 2, 2), header=False, task=None)
    assert options == DataOptions(target=("y",), use=("a", "2"), nodes="n.csv", split="6/2/2", header="no")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"targets": "y"}, "Did you mean 'target'"), ({"bounds": "drop"}, "'unknown'"), ({"nodes": [1]}, "one name")],
)
def test_refusals(keywords, message):
    with pytest.raises(InputError, match=message):
        DataOptions.of(**keywords)
