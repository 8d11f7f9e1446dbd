import errno
import json

import pytest

from unsmooth import folder, records, sweep
from unsmooth.cli.main import main
from unsmooth.studies.executors.worker import Worker
from unsmooth.studies.job import Job

SMALL = ["sweep", "digits", "--methods", "plain,dsgnn", "--depths", "2,3", "--seeds", "1", "--epochs", "2"]


@pytest.fixture(autouse=True)
def in_this_process(tmp_path, monkeypatch):
    """Real training, without the seconds that a worker takes to start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("unsmooth.studies.executors.local.cpu_count", lambda: 1)
    monkeypatch.setattr("unsmooth.training.process.tune", lambda: None)
    monkeypatch.setattr(Worker, "perform", lambda _, job, device: job.perform(device))


def as_json(capsys, *arguments):
    capsys.readouterr()
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_it_prints_the_table_and_says_where_the_report_is(tmp_path, capsys):
    assert main(SMALL) == 0
    out, err = capsys.readouterr()
    assert "The report is out/digits-sweep/report.html." in err
    assert "scores best" in " ".join(out.split())
    again = as_json(capsys, *SMALL)
    assert again["reused"] == len(again["runs"]) == 4
    scores = [f"{100 * run['test']:.1f}" for run in again["runs"] if run["method"] == "dsgnn"]
    assert ["dsgnn", *scores] in [line.split() for line in out.splitlines()]


def test_lists_of_backbones_and_missing_shares_give_their_figures(tmp_path, capsys):
    lists = ["--backbone", "gcn,sgc", "--missing", "none,rows:0.5", "--methods", "plain", "--depths", "2"]
    runs = as_json(capsys, "sweep", "digits", *lists, "--seeds", "1", "--epochs", "2", "--out", "o")["runs"]
    expected = [(None, "gcn"), (None, "sgc"), ("rows:0.5", "gcn"), ("rows:0.5", "sgc")]
    assert [(run["missing"], run["backbone"]) for run in runs] == expected
    assert {"score-by-backbone", "score-by-missing"} <= {file.stem for file in (tmp_path / "o" / "figures").iterdir()}


def test_a_second_sweep_in_the_folder_takes_nothing_from_the_first(tmp_path, capsys, monkeypatch):
    perform, other = Job.perform, ["sweep", "digits", "--methods", "residual", "--depths", "2", "--epochs", "1"]

    def with_another_sweep_meanwhile(job, device):
        monkeypatch.setattr(Job, "perform", perform)
        assert main([*other, "--out", "o"]) == 0
        return perform(job, device)

    monkeypatch.setattr(Job, "perform", with_another_sweep_meanwhile)
    assert main([*SMALL, "--out", "o"]) == 0
    assert {run.method for run in records.read_study(folder.Folder("o")).runs} == {"plain", "dsgnn"}
    assert as_json(capsys, *other, "--out", "o")["reused"] == 3
    assert "residual" in (tmp_path / "o" / "tables" / "scores.csv").read_text()


def test_a_half_done_sweep_can_be_reported(capsys, monkeypatch):
    def stop_at_the_shallow_ones(_, job, device):
        if job.learner.depth == 2:
            raise KeyboardInterrupt
        return job.perform(device)

    monkeypatch.setattr(Worker, "perform", stop_at_the_shallow_ones)
    with pytest.raises(KeyboardInterrupt):
        sweep("digits", methods="plain", depths="2,3", seeds=1, epochs=2, out="o")
    assert as_json(capsys, "report", "o")["runs"] == 1


def test_a_failed_run_gives_status_1_after_the_table(capsys, monkeypatch):
    def fail_at_depth_3(_, job, device):
        return job.failed("It broke.", device) if job.learner.depth == 3 else job.perform(device)

    monkeypatch.setattr(Worker, "perform", fail_at_depth_3)
    assert main(SMALL) == 1
    out, err = capsys.readouterr()
    assert "Of 4 runs, 2 failed." in out
    assert "Failed: plain on gcn, depth 3, seed 0. It broke." in err


@pytest.mark.parametrize("refused", ["runs", "figures"])
def test_on_a_full_disk_the_scores_are_still_printed(refused, capsys, monkeypatch):
    write = folder.write_atomically

    def full(file, *arguments):
        if file.parent.name == refused:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(file, *arguments)

    monkeypatch.setattr(folder, "write_atomically", full)
    assert main(SMALL) == 1
    out, err = capsys.readouterr()
    assert "Score at each depth" in out
    assert err.count("No space left on device") == 1
