import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

SMILES, VALUES = ["CCO", "c1ccccc1", "[Na+].[Cl-]"], [0.5, -2.25, 1.75]
CSV = "smiles,logS\n" + "".join(f"{smiles},{value}\n" for smiles, value in zip(SMILES, VALUES, strict=True))


def record(smiles, value):
    return f"{Chem.MolToMolBlock(Chem.AddHs(Chem.MolFromSmiles(smiles)))}>  <logS>  (1)\n{value}\n\n$$$$\n"


@pytest.mark.parametrize(
    "source",
    [
        {"m.csv": CSV},
        {"m.csv": CSV.replace("smiles", "Structure")},
        {"m.txt": CSV.replace("smiles,logS\n", "")},
        {"m.smi": CSV.replace(",", " ")},
        {"m.sdf": "".join(map(record, SMILES, VALUES)).replace("\n", "\r\n")},
        pd.DataFrame({"logS": VALUES, "Parent SMILES": SMILES}, index=[5, 3, 9]),
    ],
)
def test_forms_of_one_table(reader, source):
    data = reader(source)
    assert list(map(Chem.CanonSmiles, data.smiles)) == ["CCO", "c1ccccc1", "[Cl-].[Na+]"]
    assert data.y[:, 0].tolist() == VALUES
    assert (str(data.task), data.ptr.tolist(), data.x.shape) == ("graph-regression", [0, 3, 9, 11], (11, 74))


def test_skipped_rows_keep_their_place_and_reason(reader, capfd):
    data = reader({"m.csv": CSV + "C1CC,1\n\n,2\nCC O,3\nOCC,4\n"})
    assert data.listing.rows.tolist() == [0, 1, 2, -1, -1, -1, 3]
    assert data.listing.reasons == {3: "invalid SMILES", 4: "no structure", 5: "invalid SMILES"}
    assert (data.listing.ids[-1], data.groups[3], data.y[3, 0]) == ("OCC", data.groups[0], 4)
    assert "lines 5 ('C1CC'), 7, 8 ('CC O')" in reader.said
    assert capfd.readouterr().err == ""


def test_a_damaged_sdf_record_is_skipped_with_its_line(reader):
    good = "".join(map(record, SMILES, VALUES))
    assert reader({"m.sdf": good + "broken\nM  END\n$$$$\n"}).listing.rows.tolist() == [0, 1, 2, -1]
    assert f"line {good.count(chr(10)) + 1}." in reader.said


def test_other_columns_are_features_only_on_request(reader):
    files = {"m.csv": "smiles,logS,pH\nCC,0.5,6\nO,1.5,8\nN,2.5,\n"}
    assert reader(files, target="logS").x.shape == (4, 74)
    data = reader(files, use="pH")
    assert (data.x[:, 74].tolist(), np.argwhere(data.unknown).tolist()) == ([-1, -1, 1, 0], [[3, 74]])
    assert "'pH'" in reader.refusal({"new.csv": "smiles\nCC\n"}, like=data)


def test_copies_share_a_part_of_the_users_split(reader):
    data = reader({"m.csv": "smiles,y,split\nCCO,0.5,train\nOCC,0.6,test\nCC,1.5,valid\nCCC,2.5,test\n"})
    (split,) = data.public_splits
    assert (split.train.tolist(), split.val.tolist(), split.test.tolist()) == ([0, 1], [2], [3])


@pytest.mark.parametrize(
    "new",
    [
        {"new.txt": "c1ccccc1\nCCO\n"},
        {"new.smi": "c1ccccc1 benzene\nCCO ethyl alcohol\n"},
        {"new.csv": "logS;SMILES\n<1;c1ccccc1\n;CCO\n"},
    ],
)
def test_new_molecules_need_no_labels(reader, new):
    trained = reader({"m.csv": CSV})
    data = reader(new, like=trained)
    assert (data.task, data.labelled.tolist()) == (trained.task, [])
    np.testing.assert_array_equal(data.x, np.vstack([trained.x[3:9], trained.x[:3]]))


def test_bounds_in_a_column_of_their_own_are_pointed_out(reader):
    reader({"m.csv": "Smiles;Standard Relation;Standard Value\nCC;'=';1.5\nCCO;'>';100\nN;;3"}, target="Standard Value")
    assert "1 row marked as a bound, but fitted as a measurement: line 3" in reader.said


def test_two_columns_of_smiles_need_the_option(reader):
    files = {"m.csv": "solute,solvent,y\nCCO,CO,0.5\nCCN,CC,1.5\nCCC,CO,2.5\n"}
    assert "--smiles-column" in reader.refusal(files)
    assert reader(files, smiles_column="solvent").smiles == ("CO", "CC", "CO")
