from pathlib import Path

import numpy as np
import pytest

from unsmooth.errors import InputError
from unsmooth.findings import (
    DepthComparison,
    Evidence,
    FitFindings,
    HopScore,
    SearchEntry,
    SearchProgress,
    decode,
    encode,
    search_entry,
)
from unsmooth.folder import Folder
from unsmooth.records import Run, read_study
from unsmooth.report import fit_summary

FIT = Path(__file__).parent / "fixtures" / "format-1" / "fit"


def test_a_fit_of_format_1_is_written_back_with_the_same_keys_and_values():
    study = read_study(Folder(FIT))
    found, progress = decode(study.findings, FitFindings), decode(study.findings, SearchProgress)
    written = encode(found) | encode(progress)
    assert written.pop("better_budget") is None
    for run in (
        *written["members"],
        *written["baselines"],
        *(written["depth_helped"].get(k) for k in ("deep", "shallow")),
    ):
        if run is not None:  # The keys that were added later have their defaults.
            assert (run.pop("learner"), run.pop("out_of_fold")) == ("network", False)
    assert written == {key: study.findings[key] for key in written}
    assert study.findings.keys() - written.keys() <= Run.__dataclass_fields__.keys()
    assert found.depth_helped.deep.key == found.members[0].key
    assert search_entry(study.runs[0]) == SearchEntry(variant=0, **study.runs[0].details["search"])


@pytest.mark.parametrize("status", ["done", "timed-out"])
def test_the_summary_says_when_the_probe_of_depth_ran_out_of_time(status):
    findings = read_study(Folder(FIT)).findings
    run = findings["depth_helped"]["deep"]
    findings["depth_helped"] = {
        "answer": "unclear",
        "deep": run | {"status": status},
        "shallow": run | {"depth": 2},
        "gain": 0.0,
        "noise": 0.01,
    }
    assert ("time limit" in fit_summary.depth(decode(findings, FitFindings))) == (status == "timed-out")


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        (Evidence, {"cause": "graph-unhelpful", "sentence": "No edges.", "edges": 0}),
        (DepthComparison, {"answer": "unknown"}),
        (DepthComparison, {"answer": "unknown", "gain": None, "noise": None}),
    ],
)
def test_a_key_is_written_only_if_it_was_given(kind, stored):
    assert encode(decode(stored, kind)) == stored


def test_numpy_numbers_become_plain_and_nan_becomes_null():
    assert encode(HopScore(hops=np.int64(2), val=np.float64("nan"))) == {"hops": 2, "val": None}


def test_damaged_findings_are_refused_with_the_field():
    stored = read_study(Folder(FIT)).findings | {"trials": "four"}
    with pytest.raises(InputError, match=r"damaged.*trials"):
        decode(stored, FitFindings)
