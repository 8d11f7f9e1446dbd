"""Where a named data set's files are: under $UNSMOOTH_DATA, else in the cache, else on the web."""

import hashlib
import os
import tomllib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from scipy import sparse

from unsmooth.data.arrays import assemble
from unsmooth.data.formats import npz
from unsmooth.errors import InputError

_TIMEOUT_SECONDS = 30
_RETRIES = 2
_OF_CONTENT = "content:"


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    sha256: str


def remotes(folder: str) -> list[Remote]:
    sources = tomllib.loads(resources.files("unsmooth.data").joinpath("sources.toml").read_text())
    return [
        Remote(name, f"{base}/{name}", sha256)
        for base, files in sources[folder].items()
        for name, sha256 in files.items()
    ]


def cache() -> Path:
    return Path(os.environ.get("UNSMOOTH_CACHE") or platformdirs.user_cache_path("unsmooth")).expanduser() / "data"


def locate(folder: str) -> Path:
    """Return the first file of the data set. The others are beside it. The layout is PyG's: `folder/raw/file`.

    The user's own copy is taken as it is. One in the cache is checked each time, and fetched again if damaged.
    """
    files = remotes(folder)
    if root := os.environ.get("UNSMOOTH_DATA"):
        homes = [Path(root).expanduser() / name for name in (folder, folder.lower())]
        for place in (place for home in homes for place in (home / "raw", home)):
            if any(os.path.isfile(place / file.name) for file in files):  # noqa: PTH113 (Path.is_file can raise)
                return place / files[0].name
    place = cache() / folder / "raw"
    for file in files:
        _fetch(file, place, folder)
    return place / files[0].name


def content_hash(file: Path) -> str:
    """The SHA-256 of the features, edges and labels in an npz. It does not depend on how they were packed."""
    data = assemble(file.name, npz.read(file, None))
    x, digest = sparse.csr_array(data.x), hashlib.sha256()
    for array in (np.array(x.shape), x.indptr, x.indices, x.data, data.edges.undirected.index, data.y):
        digest.update(np.array(array.shape, "<f8").tobytes() + array.astype("<f8").tobytes())
    return digest.hexdigest()


def _has_content(file: Path, remote: Remote) -> bool:
    try:
        return _OF_CONTENT + content_hash(file) == remote.sha256
    except InputError:
        return False


def _fetch(remote: Remote, place: Path, folder: str) -> None:
    """pooch downloads a file that is absent or has the wrong hash, and tries again after a failure."""
    import pooch
    import requests

    # pooch can hash only a file's bytes, so the hash of an npz's content is checked here.
    by_content, file = remote.sha256.startswith(_OF_CONTENT), place / remote.name

    def download(url: str, partial: str, owner: Any) -> None:
        pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 16)(url, partial, owner)
        if by_content and not _has_content(Path(partial), remote):
            raise ValueError("The arrays have the wrong hash.")

    registry, urls = {remote.name: None if by_content else remote.sha256}, {remote.name: remote.url}
    by_hand = f"Or put the files of the data set into $UNSMOOTH_DATA/{folder}/raw."
    try:
        if by_content and file.exists() and not _has_content(file, remote):
            file.unlink()
        pooch.Pooch(place, "", registry, urls, retry_if_failed=_RETRIES).fetch(remote.name, downloader=download)
    except requests.RequestException as error:
        reason = type(error).__name__ if error.response is None else f"HTTP status {error.response.status_code}"
        raise InputError(f"Cannot download {remote.url} ({reason}). Check the connection. {by_hand}") from error
    except ValueError as error:
        raise InputError(f"{remote.url} gave a file with the wrong SHA-256. Try again later. {by_hand}") from error
    except OSError as error:
        raise InputError(f"Cannot write into {place}. Set UNSMOOTH_CACHE to a folder that can be written.") from error
