"""Every address here is that of a server which the test starts on 127.0.0.1."""

import hashlib
import io
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from unsmooth.data import download
from unsmooth.data.dispatch import load
from unsmooth.data.download import Remote, content_hash, remotes
from unsmooth.data.named import NAMED
from unsmooth.errors import InputError

FOLDERS = [entry.folder for name, entry in NAMED.items() if name != "digits"]


def packed(save=np.savez, labels=(0, 1, 1)):
    stream = io.BytesIO()
    save(stream, x=np.eye(3), y=labels, edges=[[0, 1]])
    return stream.getvalue()


@pytest.fixture
def site(tmp_path, monkeypatch):
    state = SimpleNamespace(body=packed(), status=200, lost=0, requests=0, cached=tmp_path / "cache/data/Photo/raw")
    state.outages = 0
    state.sha256 = hashlib.sha256(state.body).hexdigest()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(503 if state.requests <= state.outages else state.status)
            self.send_header("Content-Length", str(len(state.body) + state.lost))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/toy.npz"
        monkeypatch.setattr(download, "remotes", lambda folder: [Remote("toy.npz", url, state.sha256)])
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("UNSMOOTH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("UNSMOOTH_DATA", str(tmp_path / "own"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()


def test_downloads_once_and_again_if_damaged(site, tmp_path):
    assert load("photo").y[:, 0].tolist() == load("photo").y[:, 0].tolist() == [0, 1, 1]
    assert site.requests == 1
    (site.cached / "toy.npz").write_bytes(b"damaged")
    assert load("photo").num_nodes == 3
    assert site.requests == 2
    assert [file.name for file in site.cached.iterdir()] == ["toy.npz"]
    assert not (tmp_path / "own").exists()


@pytest.mark.parametrize("place", ["Photo/raw", "Photo", "photo"])
def test_the_users_own_copy_comes_first(site, tmp_path, place):
    (tmp_path / "own" / place).mkdir(parents=True)
    (tmp_path / "own" / place / "toy.npz").write_bytes(packed(labels=(1, 0, 0)))
    assert load("photo").y[:, 0].tolist() == [1, 0, 0]
    assert site.requests == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [({"status": 404}, "HTTP status 404"), ({"body": b"<html>"}, "wrong SHA-256"), ({"lost": 9}, "Cannot download")],
)
def test_a_failure_says_what_to_do_and_leaves_nothing(site, change, message):
    vars(site).update(change)
    with pytest.raises(InputError, match=f"{message}.*UNSMOOTH_DATA/Photo/raw"):
        load("photo")
    assert list(site.cached.iterdir()) == []


def test_a_short_outage_is_waited_out(site):
    site.outages = 2
    assert (load("photo").num_nodes, site.requests) == (3, 3)


def test_a_cache_that_cannot_be_written(site, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(InputError, match="Set UNSMOOTH_CACHE"):
        load("photo")


def test_a_hash_of_content_accepts_another_packing_but_not_other_labels(site, tmp_path):
    (tmp_path / "repacked.npz").write_bytes(packed(np.savez_compressed))
    site.sha256, site.body = f"content:{content_hash(tmp_path / 'repacked.npz')}", packed(labels=(0, 1, 0))
    with pytest.raises(InputError, match="wrong SHA-256"):
        load("photo")
    site.body = packed()
    assert load("photo").num_nodes == 3


def test_every_address_is_pinned_to_a_commit():
    for remote in (remote for folder in FOLDERS for remote in remotes(folder)):
        assert re.fullmatch(r"https://raw\.githubusercontent\.com/[^/]+/[^/]+/[0-9a-f]{40}/.+", remote.url)
        assert re.fullmatch(r"(content:)?[0-9a-f]{64}", remote.sha256)


@pytest.mark.parametrize("folder", sorted(set(FOLDERS) - {"Computers", "Physics"}))  # Their copies may be repacked.
def test_hashes_are_those_of_the_real_files(shared_data, folder):
    for remote in remotes(folder):
        (file,) = (shared_data / folder).rglob(remote.name)
        found = f"content:{content_hash(file)}" if folder == "Photo" else hashlib.sha256(file.read_bytes()).hexdigest()
        assert found == remote.sha256
