"""Every data option takes effect, or is refused."""

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

MOLECULES = "name,smiles,y\nethanol,CCO,0.5\nmethane,C,1.5\namine,CN,2.5\nether,COC,3.5\n"
GRAPH = {"nodes.csv": "id,size,label\n1,0.5,a\n2,1.5,b\n", "edges.csv": "source,target\n1,2\n"}


@pytest.mark.parametrize(
    "features",
    [
        "SMILES,d\nNC,7.5\n[CH4],2.5\nO(C)C,9.5\nOCC,1.5\nCCl,0.5\n",
        "name,d\nether,9.5\namine,7.5\nmethane,2.5\nethanol,1.5\n",
        "d\n1.5\n2.5\n7.5\n9.5\n",
    ],
)
def test_features_of_molecules(reader, features):
    joined = pd.DataFrame({"smiles": ["CCO", "C", "CN", "COC"], "y": [0.5, 1.5, 2.5, 3.5], "d": [1.5, 2.5, 7.5, 9.5]})
    expected = reader(joined, use="d")
    files = {"m.csv": MOLECULES, "more.csv": features}
    data = reader(files, features="more.csv")
    assert data.x.shape[1] == 75
    np.testing.assert_array_equal(data.x, expected.x)
    np.testing.assert_array_equal(reader(files, like=data, features="more.csv").x, expected.x)


def test_features_that_do_not_fit_the_molecules(reader):
    def files(features):
        return {"m.csv": MOLECULES, "features.csv": features}

    assert "has 2 rows" in reader.refusal(files("d\n1\n2\n"))
    assert "line 3" in reader.refusal(files("smiles,d\nCCO,1\nOCC,2\n"))
    assert reader(files("smiles,d\nCCO,1.5\nC,2.5\nCN,3.5\n")).unknown[:, -1].tolist() == [False] * 6 + [True] * 3
    assert "not in features.csv" in reader.said


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ({"m.csv": MOLECULES}, {"weight_column": "y"}),
        ({"m.csv": MOLECULES}, {"type_column": "name"}),
        ({"m.csv": MOLECULES}, {"graph_column": "name"}),
        ({"m.csv": MOLECULES}, {"edge_from": "name", "edge_to": "y"}),
        ({"m.csv": MOLECULES}, {"sheet": "first"}),
        (GRAPH, {"smiles_column": "id"}),
        (GRAPH, {"bipartite": "size"}),
        (pd.DataFrame({"smiles": ["C", "CC"], "y": [0.5, 1.5]}), {"delimiter": ";"}),
        (pd.DataFrame({"smiles": ["C", "CC"], "y": [0.5, 1.5]}), {"header": "no"}),
    ],
)
def test_an_option_with_nothing_to_act_on_is_refused(reader, source, options):
    assert f"--{next(iter(options)).replace('_', '-')}" in reader.refusal(source, **options)


def test_in_prediction_it_gets_a_warning(reader):
    reader(GRAPH, like=reader(GRAPH), categorical="size")
    assert "--categorical had no effect" in reader.said


@pytest.mark.parametrize(("right", "damaged"), [("  2  1  0", "  x  y  0"), (" O ", " Zz")])
def test_an_sdf_record_that_rdkit_cannot_parse_keeps_its_smiles_field(reader, right, damaged):
    def record(smiles, y):
        return Chem.MolToMolBlock(Chem.MolFromSmiles(smiles)) + f"> <SMILES>\n{smiles}\n\n> <y>\n{y}\n\n$$$$\n"

    assert right in record("CO", 1.5)
    data = reader({"m.sdf": record("C", 0.5) + record("CO", 1.5).replace(right, damaged) + record("CCN", 2.5)})
    assert (data.smiles, data.y[:, 0].tolist()) == (("C", "CO", "CCN"), [0.5, 1.5, 2.5])
