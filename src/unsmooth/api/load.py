from typing import Any

from unsmooth.data import dispatch
from unsmooth.data.dataset import Dataset
from unsmooth.data.options import DataOptions


def load(source: Any = None, **options: Any) -> Dataset:
    """Read data once, for any number of calls.

    Args:
        source: A name, a path, a PyG `Data` or `Dataset`, a networkx graph, a DataFrame of molecules, or a pair of
            DataFrames of nodes and edges. It may be left out if `nodes` and `edges` name the files.
        options: The command's data options, such as `target="label"`, `split="0.03/0.10/0.87"` or `missing="rows:0.5"`.
    """
    return dispatch.load(source, DataOptions.of(**options))
