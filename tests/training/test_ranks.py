"""Two gloo ranks under torchrun, on the loopback address alone, against one process."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from samples import node_data

import unsmooth
from unsmooth.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named as on Linux")

# torchrun's store would listen on every interface. It shares one that is open on its port, so open one on loopback.
TORCHRUN = """
import socket, sys
from torch.distributed import TCPStore, run
listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
store = TCPStore("127.0.0.1", port, is_master=True, multi_tenant=True, master_listen_fd=listener.detach())
run.main(["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}", *sys.argv[1:]])
"""

PARTITIONS = """
import json, os, psutil, torch, unsmooth
from samples import node_data
torch.distributed.init_process_group("gloo")
sockets = [c for process in (psutil.Process(), psutil.Process().parent()) for c in process.net_connections()]
addresses = sorted({c.laddr.ip for c in sockets if c.status == "LISTEN"})
result = unsmooth.train(node_data(nodes=300), method="batchnorm+tgcl", partitions=6, partitions_per_batch=2, epochs=20)
weights = sum(tensor.double().sum().item() for tensor in result.model.stacks[0].state_dict().values())
with open(os.environ["RANK"], "w") as file:
    json.dump([result.test, weights, addresses], file)
torch.distributed.destroy_process_group()
"""


def torchrun(folder, *words):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", TORCHRUN, *map(str, words)]
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_ranks_train_the_model_that_one_process_does(tmp_path):
    table = tmp_path / "chains.csv"
    table.write_text(
        "smiles,y\n" + "".join(f"{'C' * n}{end},{n + len(end) / 3}\n" for n in range(1, 11) for end in ("O", "N=O"))
    )
    # 16 training molecules in batches of 5: the ranks get unequal shares, and in the last batch one gets none.
    settings = {"batch_size": 5, "loss": "rmse", "optimizer": "sgd", "lr": 0.01, "epochs": 4, "width": 16}
    flags = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    printed = torchrun(
        tmp_path, "-m", "unsmooth", "train", table, "--method", "dsgnn", "--json", "--out", "two", *flags
    )
    one = unsmooth.train(table, method="dsgnn", progress=False, **settings)
    assert json.loads(printed)["val"] == pytest.approx(one.val, rel=1e-4)
    together = unsmooth.load_model(tmp_path / "two").predict(table)["prediction"]
    np.testing.assert_allclose(together, one.model.predict(table)["prediction"], rtol=1e-4)


def test_ranks_share_partitions_and_end_with_one_model(tmp_path):
    pytest.importorskip("pymetis")
    (tmp_path / "script.py").write_text(PARTITIONS)
    torchrun(tmp_path, "script.py")
    first, second = (json.loads((tmp_path / rank).read_text()) for rank in "01")
    one = unsmooth.train(node_data(nodes=300), method="batchnorm+tgcl", partitions=6, epochs=20, progress=False)
    assert first == second
    assert first[0] == pytest.approx(one.test, abs=0.05)
    assert first[2] == ["127.0.0.1"]


def test_a_full_batch_cannot_be_shared(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    with pytest.raises(InputError, match="partitions"):
        unsmooth.train(node_data())
