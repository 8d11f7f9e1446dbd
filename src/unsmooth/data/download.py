"""Where a named data set's files are: under $UNSMOOTH_DATA, else in the cache, else on the web."""

import os
import tomllib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import platformdirs

from unsmooth import progress
from unsmooth.errors import InputError

_TIMEOUT_SECONDS = 30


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
    """The first file of the data set, with the others beside it. The layout is PyG's: `folder/raw/file`.

    The user's own copy is taken as it is. One in the cache is checked each time, and fetched again if damaged.
    """
    files = remotes(folder)
    if root := os.environ.get("UNSMOOTH_DATA"):
        homes = [Path(root).expanduser() / name for name in (folder, folder.lower())]
        for place in (place for home in homes for place in (home / "raw", home)):
            if os.path.isfile(place / files[0].name):  # noqa: PTH113 (Path.is_file raises where access is denied)
                return place / files[0].name
    place = cache() / folder / "raw"
    for file in files:
        _fetch(file, place, folder)
    return place / files[0].name


def _fetch(file: Remote, place: Path, folder: str) -> None:
    import pooch

    def download(url: str, partial: str, _: object) -> None:
        progress.say(f"Downloading {url}")
        pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(url, partial, None)

    by_hand = f"Or put the files of the data set into $UNSMOOTH_DATA/{folder}/raw."
    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True
    try:
        pooch.retrieve(file.url, f"sha256:{file.sha256}", file.name, place, downloader=download)
    except OSError as error:  # Those of requests are among them.
        if not type(error).__module__.startswith("requests"):
            raise InputError(
                f"Cannot write into {place}: {error.strerror or 'permission denied'}. "
                "Set UNSMOOTH_CACHE to a folder that can be written."
            ) from error
        response = getattr(error, "response", None)
        reason = type(error).__name__ if response is None else f"HTTP status {response.status_code}"
        raise InputError(f"Cannot download {file.url} ({reason}). Check the connection. {by_hand}") from error
    except ValueError as error:
        raise InputError(
            f"What came from {file.url} has the wrong SHA-256, and was discarded. Try again. {by_hand}"
        ) from error
    finally:
        logger.disabled = was_disabled
