"""One small graph, saved in every way that people and tools save it."""

import gzip
import io

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest

NODES = "id,size,region,label\nZoë,1.5,north,up\nbob,2.5,south,down\ncy,,north,\ndi,5.0,south,up\n"
EDGES = "source,target,weight\nZoë,bob,0.5\nbob,cy,2\ndi,cy,1.25\n"
SIZE = (np.array([1.5, 2.5, 3, 5]) - 3) / np.std([1.5, 2.5, 5])


def check(reader, data):
    assert list(data.listing.ids) == ["Zoë", "bob", "cy", "di"]
    assert reader.pairs(data) == [("Zoë", "bob"), ("bob", "cy"), ("cy", "di")]
    assert data.edges.undirected.weight.tolist() == [0.5, 0.5, 2, 2, 1.25, 1.25]
    np.testing.assert_allclose(data.x, np.column_stack([[1, 0, 1, 0], [0, 1, 0, 1], SIZE]), atol=1e-6)
    assert np.argwhere(data.unknown).tolist() == [[2, 2]]
    assert data.task.target.classes == ("down", "up")
    np.testing.assert_array_equal(data.y[:, 0], [1, 0, np.nan, 1])


def by_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def frame(text):
    return pd.read_csv(io.StringIO(text))


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return buffer.getvalue()


FORMS = {
    "plain": str,
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",,", ",NA,").replace(",\n", ",NA\n").replace(",", "  "),
    "European": lambda text: text.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "separate accents": lambda text: text.replace("ë", "e\u0308"),
    "padded": lambda text: text.replace(",", "\xa0 , "),
    "quoted": by_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "trailing delimiter": by_line(lambda line: line + ","),
    "reversed columns": by_line(lambda line: ",".join(line.split(",")[::-1])),
    "capitals": lambda text: text[: text.index("\n")].upper() + text[text.index("\n") :],
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n  \n"),
    "title": lambda text: "Spring survey,,\nExported by,Kim\nRows,4\n\n" + text,
    "comments": lambda text: "# made on Monday, by Kim\n# " + text + "# the end\n",
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "code fence": lambda text: f"```csv\n{text}```\n",
    "totals": lambda text: text + "Total,9,\n",
    "joined files": lambda text: text + text.splitlines()[0],
    "saved index": lambda text: frame(text).to_csv(),
    "R row names": lambda text: frame(text).to_csv(sep=" ", na_rep="NA").lstrip(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "Parquet": lambda text: frame(text).to_parquet(),
    "xlsx": lambda text: workbook(notes=pd.DataFrame({"Read me": []}), data=frame(text)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(reader, form):
    check(reader, reader({"nodes.csv": FORMS[form](NODES), "edges.csv": FORMS[form](EDGES)}))


def test_frames_with_the_id_in_a_column_or_the_index(reader):
    check(reader, reader((frame(NODES), frame(EDGES))))
    check(reader, reader((frame(NODES).set_index("id").rename_axis(None), frame(EDGES))))


def test_networkx_and_graphml(reader):
    graph = nx.DiGraph()
    graph.add_nodes_from((row["id"], row.drop("id").dropna().to_dict()) for _, row in frame(NODES).iterrows())
    graph.add_weighted_edges_from(frame(EDGES).itertuples(index=False))
    check(reader, reader(graph))
    check(reader, reader({"survey.graphml": "\n".join(nx.generate_graphml(graph))}))
    check(reader, reader({"nodes.csv": NODES, "survey.edgelist": "\n".join(nx.generate_edgelist(graph))}))


def test_vector_attributes_become_columns(reader):
    graph = nx.path_graph(4)
    for node in graph:
        graph.nodes[node].update(x=np.array([node % 2, node // 2]), y=node < 2, id="clash")
    data = reader(graph)
    assert data.x.tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]
    assert data.task.target.classes == ("False", "True")


def test_one_workbook_with_both_sheets(reader):
    check(reader, reader({"survey.xlsx": workbook(Edges=frame(EDGES), People=frame(NODES))}))


def test_a_workbook_id_keeps_the_zeros_that_are_shown(reader):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in (("id", "label"), (7, "a"), (12, "b"), (13,)):
        book.active.append(row)
    book.active["A2"].number_format = book.active["A3"].number_format = "000"
    book.save(buffer)
    assert reader.pairs(reader({"nodes.xlsx": buffer.getvalue(), "edges.csv": "from,to\n007,012"})) == [("007", "012")]
    assert "too few cells" not in reader.said


def test_files_named_by_options(reader):
    folder = reader.folder({"a.txt": NODES, "b.txt": EDGES})
    assert "--nodes and --edges" in reader.refusal(folder)
    check(reader, reader(folder, nodes="a.txt", edges="b.txt"))
    check(reader, reader(None, nodes=folder / "a.txt", edges=folder / "b.txt"))
    check(reader, reader(folder / "a.txt", edges=folder / "b.txt"))


def test_options_settle_what_cannot_be_detected(reader):
    files = {"nodes.csv": "id:label\nЯ:да\nb:нет\n".encode("cp1251"), "edges.csv": "from:to\nЯ:b\n".encode("cp1251")}
    assert reader(files, delimiter=":", text_encoding="cp1251").task.target.classes == ("да", "нет")
    reader(files, delimiter=":")
    assert "--text-encoding" in reader.said


@pytest.mark.parametrize("first", ["bob,di", "stranger,bob"])
def test_a_first_line_with_a_known_id_is_an_edge(reader, first):
    data = reader({"nodes.csv": NODES, "edges.csv": f"{first}\nZoë,cy\n"})
    assert reader.pairs(data) == sorted([("Zoë", "cy"), tuple(sorted(first.split(",")))])
    assert "no header" in reader.said


def test_a_header_of_unusual_names_is_no_edge(reader):
    assert reader.pairs(reader({"nodes.csv": NODES, "edges.csv": "caller,callee\nbob,cy\n"})) == [("bob", "cy")]


@pytest.mark.parametrize(
    ("nodes", "mentions"),
    [
        ('id,note,size,label\nbob,"two\nlines",1,up\n\ncy,x,2,down\ndi,x,oops,up\n', ["line 6", "'oops'", "--na"]),
        ("id,size,label\nbob,1,up\ncy,2,5,down\ndi,1,up\n", ["line 3", "4 cells", "--delimiter"]),
        ('id,size,label\nbob,1,up\ncy,"2,down\ndi,1,up\n', ["line 3", "quotation mark"]),
        ("id,size,label\n", ["no rows"]),
        ("", ["empty"]),
    ],
)
def test_refusals_name_the_place(reader, nodes, mentions):
    message = reader.refusal({"nodes.csv": nodes, "edges.csv": EDGES})
    assert [word for word in ("nodes.csv", *mentions) if word not in message] == []
