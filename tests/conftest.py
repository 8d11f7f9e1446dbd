import os
import signal
import sys
from pathlib import Path

import pytest

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets. Its absence is a reason to skip, except in CI."""
    folder = os.environ.get("UNSMOOTH_DATA", "")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop("UNSMOOTH_DATA does not name the folder of real data sets")


@pytest.fixture(autouse=True)
def denormals_kept():
    """A command flushes them for its whole process, and tests run commands in theirs."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return torch.device(request.param)


@pytest.fixture
def command(capsys):
    """Run `unsmooth ...` in this process, and return its status, standard output and standard error."""
    from unsmooth.cli.main import main

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def own_remedies():
    """Forget the remedies that a test registers."""
    from unsmooth.remedies import REMEDIES

    before = set(REMEDIES)
    yield
    for name in set(REMEDIES) - before:
        del REMEDIES[name]
