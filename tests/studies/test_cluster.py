import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import distributed
import psutil
import pytest
from samples import node_data

import unsmooth
from unsmooth.errors import InputError
from unsmooth.studies.executors import cluster
from unsmooth.studies.search.planner import Planner

# Left to its defaults, Dask listens on every interface and finds its own address by way of a public one.
NODE = """
import asyncio, sys
import distributed

def loopback_only(event, arguments):
    if event in ("socket.bind", "socket.connect") and arguments[1][0] != "127.0.0.1":
        raise RuntimeError(f"{event} {arguments[1]}")

async def main(scheduler=None):
    here = dict(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0")
    node = distributed.Worker(scheduler, nthreads=2, **here) if scheduler else distributed.Scheduler(**here)
    async with node:
        print(node.address, flush=True)
        await asyncio.to_thread(sys.stdin.read)

sys.addaudithook(loopback_only)
asyncio.run(main(*sys.argv[1:]))
"""


@contextmanager
def node(folder, *scheduler):
    """A scheduler, or a worker of the given one, in a process and a folder of its own."""
    folder.mkdir()
    pipe, env = subprocess.PIPE, os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
    command = [sys.executable, "-c", NODE, *scheduler]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=folder, env=env) as process:
        try:
            address = process.stdout.readline().strip()
            sockets = psutil.Process(process.pid).net_connections()
            assert [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN] == ["127.0.0.1"] * 2  # With HTTP.
            yield process, address
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_cluster_that_loses_a_worker_gives_the_local_scores(tmp_path, monkeypatch):
    grid = {"methods": "plain,dsgnn", "depths": "2,3", "seeds": 3, "epochs": 3, "width": 8, "progress": False}
    data = unsmooth.load("digits")
    with (
        node(tmp_path / "scheduler") as (_, address),
        node(tmp_path / "a", address) as (a, a_address),
        node(tmp_path / "b", address) as (b, b_address),
        distributed.Client(address, set_as_default=False) as client,
    ):
        workers, record, killed = {a_address: a, b_address: b}, cluster.ClusterExecutor._record, []

        def kill_the_first_holder_of_the_data(self, future, job):
            run = record(self, future, job)
            if not killed:
                holder = next(worker for worker, events in history().items() if "compute-task" in events)
                killed.append(workers.pop(holder))
                killed[0].send_signal(signal.SIGKILL)
            return run

        def history():
            return client.run(lambda dask_worker: [e[1] for e in dask_worker.state.log if str(e[0])[:5] == "loads"])

        monkeypatch.setattr(cluster.ClusterExecutor, "_record", kill_the_first_holder_of_the_data)
        remote = unsmooth.sweep(data, cluster=address, out=tmp_path / "out", **grid)

        ((survivor, events),) = history().items()
        assert events.count("put-in-memory") == 1
        assert psutil.Process(workers[survivor].pid).children() == []
        until(lambda: not client.has_what()[survivor])

        monkeypatch.setattr(cluster, "__version__", "0.0.1")
        with pytest.raises(InputError, match=f"has unsmooth {unsmooth.__version__}, and this machine has 0.0.1"):
            unsmooth.sweep(data, cluster=address, **grid)

    local = unsmooth.sweep(data, workers=1, **grid)
    assert [run.status for run in remote.runs] == ["done"] * 12
    assert [(run.key, run.test, run.history) for run in remote.runs] == [(r.key, r.test, r.history) for r in local.runs]
    assert unsmooth.sweep(data, out=tmp_path / "out", **grid).reused == 12


def test_a_cluster_without_workers_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_WAIT", 3)
    with node(tmp_path / "scheduler") as (_, address), pytest.raises(InputError, match="has no workers"):
        unsmooth.sweep("digits", cluster=address)


@pytest.mark.parametrize("listening", [False, True], ids=["closed", "silent"])
def test_an_unreachable_scheduler_is_refused(listening, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_WAIT", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if listening:
            reserved.listen()
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Cannot reach a Dask scheduler at '{address}': nothing answered"):
            unsmooth.sweep("digits", cluster=address)


def test_an_address_without_a_port_is_refused():
    with pytest.raises(InputError, match="missing port number"):
        unsmooth.sweep("digits", cluster="127.0.0.1")


def test_without_dask_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"extra \[cluster\]"):
        unsmooth.sweep("digits", cluster="tcp://127.0.0.1:0")


def test_a_search_feeds_a_cluster_and_gets_its_models_back(tmp_path, monkeypatch):
    ask, data = Planner.ask, node_data()
    monkeypatch.setattr(Planner, "ask", lambda self: ask(self) if len(self._entries()) < 5 else None)
    with node(tmp_path / "scheduler") as (_, address), node(tmp_path / "a", address):
        result = unsmooth.fit(data, cluster=address, progress=False)
    test = data.public_splits[0].test
    assert result.trials == 5
    assert result.test == (result.model.outputs(data).argmax(1) == data.y[:, 0])[test].mean() > 0.8
