import json
import tempfile
import warnings
from pathlib import Path

import pytest

from unsmooth.data.options import DataOptions
from unsmooth.data.schema import encoding_from_json, encoding_to_json
from unsmooth.data.tables.reader import read
from unsmooth.errors import InputError, InputWarning


class Reader:
    """Reads a source, or a dict of file name to content. `said` then holds the warnings."""

    def __init__(self, root):
        self.root, self.said = root, ""

    def folder(self, files):
        folder = Path(tempfile.mkdtemp(dir=self.root))
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder

    def __call__(self, source, like=None, **options):
        source = self.folder(source) if isinstance(source, dict) else source
        encoding = like and encoding_from_json(json.loads(json.dumps(encoding_to_json(like.encoding), allow_nan=False)))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("always", InputWarning)
            data = read(source, DataOptions.of(**options), encoding)
        self.said = "\n".join(str(warning.message) for warning in caught)
        return data

    def refusal(self, source, like=None, **options):
        with pytest.raises(InputError) as error:
            self(source, like, **options)
        return str(error.value)

    def columns(self, like=None, options=None, **columns):
        """A path of nodes n0, n1, ... with these columns, and alternating labels unless they are among them."""
        size = len(next(iter(columns.values())))
        columns = {"id": [f"n{i}" for i in range(size)], "label": ["ab"[i % 2] for i in range(size)]} | columns
        rows = [columns, *zip(*columns.values(), strict=True)]
        nodes = "".join("\t".join(map(str, row)) + "\n" for row in rows)
        edges = "source,target\n" + "".join(f"n{i},n{i + 1}\n" for i in range(size - 1))
        return self(
            {"nodes.tsv": nodes, "edges.csv": edges}, like, **({} if like else {"target": "label"}) | (options or {})
        )

    @staticmethod
    def pairs(data):
        """The edges as sorted pairs of the user's ids."""
        name = dict(zip(data.listing.rows.tolist(), data.listing.ids, strict=True))
        return sorted({tuple(sorted((name[u], name[v]))) for u, v in data.edges.undirected.index.T.tolist()})

    @staticmethod
    def roles(data):
        return {column.name: column.role for column in data.facts.columns}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("tables"))
