import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets. Its absence is a reason to skip, except in CI."""
    folder = os.environ.get("UNSMOOTH_DATA", "")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop("UNSMOOTH_DATA does not name the folder of real data sets")
