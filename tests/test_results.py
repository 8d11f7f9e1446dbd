"""No command loses an earlier result, however it ends."""

import json
import shutil
from itertools import count

import pytest
from samples import node_data

import unsmooth
from unsmooth import folder
from unsmooth.errors import InputError
from unsmooth.folder import Folder
from unsmooth.records import read_study
from unsmooth.results import publish

DATA = node_data()
SMALL = {"epochs": 2, "width": 8, "progress": False}


def files(place):
    found = (file for pattern in ("*.*", "figures/*", "tables/*") for file in place.glob(pattern) if file.is_file())
    return {file.relative_to(place).as_posix(): file.read_bytes() for file in found}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The folders of three different models."""
    places = [tmp_path_factory.mktemp("model") for _ in range(3)]
    for seed, place in enumerate(places):
        unsmooth.train(DATA, seed=seed, out=place, **SMALL)
    return places


def test_train_keeps_the_one_previous_result_and_says_so(trained, tmp_path, capsys):
    out = shutil.copytree(trained[0], tmp_path / "out")
    for seed in (1, 2, 2):  # The same model again pushes nothing out.
        unsmooth.train(DATA, seed=seed, out=out, **SMALL | {"progress": True})
    assert capsys.readouterr().err.count("is kept in") == 2
    for place, seed in ((out, 2), (out / "previous", 1)):
        assert files(place).keys() == files(trained[seed]).keys()
        assert files(place)["predictions.csv"] == files(trained[seed])["predictions.csv"]
        assert unsmooth.load_model(place).origin.seed == read_study(Folder(place)).runs[0].seed == seed
    assert len(list(out.glob("previous/runs/*"))) == 1


def test_a_kill_at_any_write_leaves_a_whole_model_beside_its_own_predictions(trained, tmp_path, monkeypatch):
    old, new, write = files(trained[0]), files(trained[1]), folder.write_atomically
    for survived in count():
        out, writes = shutil.copytree(trained[0], tmp_path / str(survived)), iter(range(survived))

        def dying(*arguments, writes=writes):
            if next(writes, None) is None:
                raise SystemExit
            write(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(folder, "write_atomically", dying)
            try:
                publish(Folder(out), new)
                break
            except SystemExit:
                left = files(out)
        own = (old, new)[unsmooth.load_model(out).origin.seed]
        assert all(content == own[name] for name, content in left.items() if not name.startswith("weights"))
        assert old in (left, files(out / "previous"))
        publish(Folder(out), new)
        assert (files(out), files(out / "previous")) == (new, old)
    assert survived > 2 * len(new)


def test_a_diagnosis_leaves_the_model_in_place_and_keeps_its_report(trained, tmp_path):
    out = shutil.copytree(trained[0], tmp_path / "out")
    unsmooth.diagnose(DATA, depth=2, out=out, **SMALL)
    assert files(out)["predictions.csv"] == files(trained[0])["predictions.csv"]
    assert (read_study(Folder(out)).kind, files(out / "previous")) == ("diagnose", files(trained[0]))


def test_saving_another_model_removes_the_predictions_of_the_old_one(trained, tmp_path):
    out = shutil.copytree(trained[0], tmp_path / "out")
    unsmooth.load_model(out).save(out)
    assert files(out) == files(trained[0])
    unsmooth.load_model(trained[1]).save(out)
    assert (len(files(out)), files(out / "previous")) == (2, files(trained[0]))


@pytest.mark.parametrize("function", [unsmooth.train, unsmooth.diagnose])
def test_a_folder_in_use_is_refused(function, tmp_path):
    with Folder(tmp_path).lock(), pytest.raises(InputError, match="Another command"):
        function(DATA, out=tmp_path, **SMALL)


@pytest.mark.parametrize("function", [unsmooth.train, unsmooth.diagnose, unsmooth.sweep])
def test_a_study_of_a_newer_release_is_never_replaced(function, tmp_path):
    Folder(tmp_path).write("study.json", json.dumps({"format": 99}))
    with pytest.raises(InputError, match="Upgrade unsmooth"):
        function(DATA, out=tmp_path, **SMALL)
    assert files(tmp_path) == {"study.json": b'{"format": 99}'}
