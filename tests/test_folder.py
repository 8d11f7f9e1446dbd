import os

import pytest

from unsmooth.errors import InputError
from unsmooth.folder import Folder


def test_our_own_file_is_replaced_until_someone_edits_it(tmp_path):
    Folder(tmp_path).write("a/b.txt", "one")
    file = Folder(tmp_path).write("a/b.txt", "two")
    assert file.read_text() == "two"
    file.write_text("mine")
    Folder(tmp_path).remove("a/b.txt")
    with pytest.raises(InputError, match="something else"):
        Folder(tmp_path).write("a/b.txt", "three")
    assert file.read_text() == "mine"


def test_a_full_disk_keeps_the_old_content_and_leaves_no_partial_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file = Folder(tmp_path).write("a", "old")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        Folder(tmp_path).write("a", "new")
    assert file.read_text() == "old"
    assert not list(tmp_path.rglob("*.partial"))
    assert Folder(tmp_path).write("a", "new").read_text() == "new"


def test_the_lock_clears_what_a_killed_writer_left(tmp_path):
    Folder(tmp_path).claim()
    stale, in_use = tmp_path / ".unsmooth" / "a.partial", tmp_path / ".unsmooth" / "b.partial"
    stale.touch(), in_use.touch()
    os.utime(stale, (0, 0))
    with Folder(tmp_path).lock():
        assert (stale.exists(), in_use.exists()) == (False, True)


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="another --out"):
        Folder(tmp_path / "file").claim()
