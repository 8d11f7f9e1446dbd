"""What a table of molecules holds beside its molecules."""

import pytest


def test_a_second_column_of_smiles_is_named(reader):
    files = {"m.csv": "smiles,solvent,active,y\nCCO,CO,NO,0.5\nCCN,ClCCl,NO,1.5\nCCC,O,YES,2.5\n"}
    reader(files, target="y")
    assert "'solvent' holds SMILES too, and is not used" in reader.said
    assert "active" not in reader.said
    assert reader(files, target="y", categorical="solvent").x.shape == (9, 77)
    assert reader.said == ""


@pytest.mark.parametrize("heading", ["smiles", "rxn"])
def test_reactions_are_refused_as_reactions(reader, heading):
    message = reader.refusal({"m.csv": f"{heading},y\nCCO>>CC=O,0.5\nCC=O.N>O>CC=N,1.5\n"})
    assert f"m.csv, line 2, column '{heading}': 'CCO>>CC=O' is a reaction SMILES" in message


def test_one_reaction_among_molecules_is_skipped(reader):
    data = reader({"m.csv": "smiles,y\nCCO,0.5\nCCO>>CC=O,1\nN->[Pt]<-N,1.5\nCC,2.5\n"})
    assert data.listing.reasons == {1: "a reaction, not a molecule"}


def test_enantiomers_keep_their_labels_and_share_a_group(reader):
    data = reader({"m.csv": "smiles,y\nC[C@H](N)O,0.5\nC[C@@H](N)O,2.5\nCC,1.5\n"})
    assert (data.y[:, 0].tolist(), data.groups.tolist(), data.facts.copies) == ([0.5, 2.5, 1.5], [1, 1, 0], 0)
