"""Any bytes give a result or a refusal, and nothing small can take much time or memory."""

import gzip
import io
import json
import pickle
import zipfile
from contextlib import suppress
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from rdkit import Chem

from unsmooth.data.inspection import summary
from unsmooth.errors import InputError
from unsmooth.features.encoders import COMMON_CATEGORIES

GRAPH = {
    "nodes.csv": b"id,size,area,label,split\n1,0.5,n,a,train\n2,1.5,s,b,test\n3,,n,a,valid\n4,2,s,b,train\n",
    "edges.csv": b"source,target,weight\n1,2,1\n2,3,0.5\n",
}
GRAPH_SET = {
    "nodes.csv": b"graph,id,size\n1,1,0.5\n1,2,1\n2,1,3\n2,2,4\n",
    "edges.csv": b"graph,source,target\n1,1,2\n2,1,2\n",
    "graphs.csv": b"graph,label\n1,a\n2,b\n",
}
FRAME = pd.DataFrame({"smiles": ["CCO", "c1ccccc1", "N"], "y": [0.5, 1.5, 2.5]})
SDF = "".join(f"{Chem.MolToMolBlock(Chem.MolFromSmiles(s))}> <y>\n{y}\n\n$$$$\n" for s, y in FRAME.to_numpy())


def workbook():
    FRAME.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


def graphml():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, {0: 1, 1: 0}, "label")
    return "".join(nx.generate_graphml(graph)).encode()


SAMPLES = {
    "nodes": (GRAPH, "nodes.csv"),
    "edges": (GRAPH, "edges.csv"),
    "JSON listing": (GRAPH | {"features.json": b'{"1": [1, 2], "2": {"2": 0.5}, "3": []}'}, "features.json"),
    "row listing": (GRAPH | {"features.csv": b"id,feature,value\n1,a,1\n1,b,2\n2,a,3\n"}, "features.csv"),
    **{f"{name} of a set": (GRAPH_SET, name) for name in GRAPH_SET},
    "molecules": ({"m.csv": FRAME.to_csv().encode()}, "m.csv"),
    "gzip": ({"m.csv.gz": gzip.compress(FRAME.to_csv().encode(), mtime=0)}, "m.csv.gz"),
    "SDF": ({"m.sdf": SDF.encode()}, "m.sdf"),
    "Parquet": ({"m.parquet": FRAME.to_parquet()}, "m.parquet"),
    "xlsx": ({"m.xlsx": workbook()}, "m.xlsx"),
    "GraphML": ({"g.graphml": graphml()}, "g.graphml"),
}
TOKENS = [
    *',;\t |"\n\r#.-<01²\0\ufeff',
    "\n\n",
    ",,",
    "-1",
    "1e308",
    "1e-320",
    "nan",
    "id",
    "label",
    "2024-01-01",
    "[]",
]
INSERTS = st.sampled_from([token.encode() for token in TOKENS]) | st.binary(max_size=8)
EDITS = st.lists(st.tuples(st.integers(0, 997), st.sampled_from([0, 0, 1, 2, 5, 20, 10_000]), INSERTS), max_size=4)


@pytest.mark.parametrize("sample", SAMPLES)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(edits=EDITS)
def test_damage_gives_a_sound_result_or_a_refusal(reader, sample, edits):
    files, name = SAMPLES[sample]
    content = files[name]
    for place, removed, inserted in edits:
        start = place * 7919 % (len(content) + 1)
        content = content[:start] + inserted + content[start + removed :]
    with suppress(InputError):
        data = reader(files | {name: content})
        assert data.x.dtype == np.float32 and np.isfinite(data.x).all()
        assert (
            data.edges.undirected.index.max(initial=0) < data.num_nodes and data.listing.rows.max() == len(data.y) - 1
        )
        json.dumps(summary(data), allow_nan=False)
        np.testing.assert_array_equal(reader(files | {name: content}, like=data).x, data.x)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(content=st.binary() | st.lists(INSERTS).map(b"".join), name=st.sampled_from([*GRAPH, "features.json"]))
def test_any_bytes(reader, content, name):
    with suppress(InputError):
        reader(GRAPH | {name: content})


def archive(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("make", "mention"),
    [
        (lambda: b"id,label\n" + b"1," * 5_000_000, "line 2 is longer"),
        (lambda: b"id,label\n1," + b"a" * 200_000, "line 2"),
        (lambda: b"a," * 60_000, "columns"),
        (lambda: gzip.compress(b"1,2\n" * 1_000_000) * 3000, "bomb"),
        (lambda: archive({"[Content_Types].xml": b" " * 40_000_000}), "bomb"),
        (lambda: archive({"x.npy": pickle.dumps({})}), "not an xlsx"),
        (lambda: pickle.dumps(FRAME), "a pickle"),
        (lambda: gzip.compress(GRAPH["nodes.csv"])[:-12], "incomplete"),
    ],
)
def test_hostile_files_are_refused(reader, make, mention):
    assert mention in reader.refusal(GRAPH | {"nodes.csv": make()})


def test_a_small_parquet_file_of_one_long_text_is_refused(reader):
    text = pa.DictionaryArray.from_arrays(np.zeros(10**6, dtype=np.int8), ["a" * 10**6])
    parquet.write_table(pa.table({"smiles": text}), buffer := io.BytesIO(), dictionary_pagesize_limit=10**8)
    assert "GB of memory" in reader.refusal({"m.parquet": buffer.getvalue()})


def test_xml_entities_are_refused(reader):
    assert "entities" in reader.refusal({"g.graphml": b'<!DOCTYPE g [<!ENTITY a "aa">]>' + graphml()})


def test_deep_json_is_refused(reader):
    assert "features.json" in reader.refusal(GRAPH | {"features.json": "[" * 100_000})


def test_distinct_strings_are_left_out_or_capped(reader):
    words = [f"w{i}" for i in range(20_000)]
    assert reader.columns(word=words, flag=[0, 0, 1, 1] * 5000).x.shape == (20_000, 1)
    assert "'word' (identifier)" in reader.said
    assert reader.columns(word=words, options={"use": "word"}).x.shape == (20_000, COMMON_CATEGORIES)


def test_a_file_that_cannot_fit_is_refused_with_the_estimate(reader, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**7))
    assert "needs about 0.1 GB" in reader.refusal(GRAPH | {"edges.csv": b"1,2\n" * 2_000_000})
