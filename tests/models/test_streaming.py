import gzip
import io
import json
import subprocess
import sys
import time
import warnings

import pandas as pd
import psutil
import pytest
from rdkit import Chem

import unsmooth
from unsmooth.data.tables import chunks
from unsmooth.models import streaming

pytestmark = pytest.mark.filterwarnings("ignore::unsmooth.InputWarning")
SMILES = [ring + "C" * n + end for ring in ("", "c1ccccc1") for n in range(1, 11) for end in ("O", "N", "Cl")]
KNOWN = pd.DataFrame(
    {"compound_id": [f"{n:03d}" for n in range(60)], "smiles": SMILES, "heat": [n / 4 for n in range(60)]}
).assign(active=lambda table: table["smiles"].str.endswith("N").astype(int))
NEW = KNOWN.assign(
    smiles=["bad" if 8 <= n < 24 or n == 59 else f"F{text}" for n, text in enumerate(SMILES)], note="é, b"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    unsmooth.train(KNOWN, target="active", use="heat", width=8, depth=1, epochs=2, progress=False, out=out)
    return out


@pytest.fixture(scope="module")
def model():
    return unsmooth.train(KNOWN, target="heat", width=8, depth=1, epochs=2, progress=False).model


@pytest.fixture
def small_chunks(monkeypatch):
    def shrink():
        for name, value in {"CHUNK_ROWS": 8, "BLOCK_BYTES": 300, "_BATCH_ROWS": 24, "_HEAD_ROWS": 10}.items():
            monkeypatch.setattr(chunks, name, value)

    return shrink


def as_sdf(table):
    with Chem.SDWriter(stream := io.StringIO()) as writer:
        for number, row in enumerate(table[table["smiles"] != "bad"].to_dict("records")):
            molecule = Chem.MolFromSmiles(row.pop("smiles"))
            for name, value in row.items():
                if name != "note" or number < 3:
                    molecule.SetProp(name, str(value))
            writer.write(molecule)
    return stream.getvalue().encode()


CSV = NEW.to_csv(index=False)
FILES = {
    "plain.csv": CSV.encode(),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "excel.csv": NEW.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode("utf-8-sig"),
    "windows.csv": CSV.encode("cp1252"),
    "joined.csv": f"# An export\n{CSV}\n# Its second part\n{CSV}Total,,5,5,\n".encode(),
    "lines.csv": NEW.assign(note='a\n"b"').to_csv(index=False).encode(),
    "unquoted.tsv": NEW.to_csv(index=False, sep="\t").replace("058", '"058').encode(),
    "library.sdf": as_sdf(NEW),
}


@pytest.mark.parametrize("name", FILES)
def test_a_streamed_file_gives_the_rows_of_one_that_is_read_whole(name, folder, tmp_path, command, small_chunks):
    (tmp_path / name).write_bytes(FILES[name])
    words = "predict", folder, tmp_path / name, "--keep", "note", "--workers", 1, "--json", "--out"
    whole = command(*words, tmp_path / "whole.csv")
    small_chunks()
    streamed = command(*words, tmp_path / "streamed.csv")
    assert (whole[0], streamed[0]) == (0, 0), streamed[2]
    assert json.loads(whole[1]) | {"out": ""} == json.loads(streamed[1]) | {"out": ""}
    types = {"compound_id": str, "prediction": str}
    first, second = (pd.read_csv(tmp_path / file, dtype=types) for file in ("whole.csv", "streamed.csv"))
    pd.testing.assert_frame_equal(first, second, atol=1e-5)
    assert list(second)[-4:] == ["reason", "compound_id", "note", "similarity"]
    assert (second["compound_id"][0], set(second["prediction"].dropna()) <= {"0", "1"}) == ("000", True)


def test_a_file_of_smiles_and_names_is_streamed_and_never_read_whole(model, tmp_path, small_chunks, monkeypatch):
    (tmp_path / "a.smi").write_text("".join(f"{text} my name {n}\n" for n, text in enumerate(SMILES)))
    whole = model.predict(tmp_path / "a.smi")
    small_chunks()
    monkeypatch.setattr(chunks, "open_tables", None)
    pd.testing.assert_frame_equal(model.predict(tmp_path / "a.smi", workers=1), whole, atol=1e-4)
    assert whole["column 2"][59] == "my name 59"


def test_a_list_a_series_and_a_frame_agree_and_keep_their_index(model):
    smiles = ["CCO", None, "c1ccccc1F"]
    from_list = model.predict(smiles)
    assert list(from_list["reason"]) == ["", "no structure", ""]
    index = pd.Index([7, 7, 2], name="compound_id")
    for source in (pd.Series(smiles, index, name="structure"), pd.DataFrame({"smiles": smiles}, index)):
        pd.testing.assert_frame_equal(model.predict(source), from_list.set_axis(index))
    assert model.embed(smiles).shape == (3, 9)
    with pytest.raises(unsmooth.InputError, match="not values of type int"):
        model.predict([1, 2])


def test_the_id_and_kept_columns_come_back(model, folder):
    written = pd.read_csv(folder / "predictions.csv", dtype=str)
    assert list(written["compound_id"]) == list(KNOWN["compound_id"])
    kept = model.predict(NEW.assign(prediction=2**60 + 1), keep=["prediction", "smiles"], id_column="note")
    assert list(kept) == ["smiles", "prediction", "reason", "note", "input_prediction", "similarity"]
    assert set(kept["input_prediction"]) == {2**60 + 1}
    gaps = pd.DataFrame({"smiles": ["C", "N"], "cid": pd.array([2**60 + 1, None])})
    assert model.predict(gaps)["cid"].equals(gaps["cid"])
    assert "compound_id" not in model.predict(NEW, id_column="none")
    with pytest.raises(unsmooth.InputError, match=r"--keep: Unknown column 'nose'. Did you mean 'note'"):
        model.predict(NEW, keep="nose")


def test_many_chunks_give_few_warnings_and_no_molecule_is_refused(model, small_chunks):
    small_chunks()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(["bad"] * 100 + ["CCCO"], workers=1)
    assert len(caught) == 11
    assert "rows 73 ('bad'), 74" in str(caught[9].message)
    assert "left out: 3" in str(caught[10].message)
    with pytest.raises(unsmooth.InputError, match="No row has a valid SMILES"):
        model.predict(["bad"] * 20, workers=1)


def test_a_late_error_leaves_the_earlier_output_and_no_other_file(folder, tmp_path, command, small_chunks):
    small_chunks()
    words = "predict", folder, tmp_path / "new.csv", "--workers", 1, "--out", tmp_path / "out" / "p.csv"
    (tmp_path / "new.csv").write_text(CSV, "utf-8")
    assert command(*words)[0] == 0
    before = {file: file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file()}
    (tmp_path / "new.csv").write_text(CSV.replace("14.25", "warm"), "utf-8")
    status, _, err = command(*words)
    assert (status, "line 59, column 'heat'" in err) == (2, True)
    assert {file: file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file()} == before


def test_workers_give_the_same_table_and_end_with_a_killed_parent(model, tmp_path):
    model.save(tmp_path / "model")
    NEW.to_csv(tmp_path / "new.csv", index=False)
    script = f"""
import itertools, sys, pandas as pd, unsmooth
from {streaming.__name__} import DataOptions, Request, chunks, predict_in_parts
chunks.CHUNK_ROWS = 8
parts = predict_in_parts(unsmooth.load_model("model"), "new.csv", Request(options=DataOptions()), workers=2)
pd.concat([part.tables[0] for part in itertools.islice(parts, 7)]).to_csv("p.csv", index=False)
print(flush=True)
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as parent:
        assert parent.stdout.readline()
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(children) >= 2
    deadline = time.monotonic() + 120
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    columns = ["smiles", "prediction", "similarity"]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "p.csv")[columns], model.predict(NEW)[columns][:56], atol=1e-4)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
