"""The sample cases and the real data sets, through the command."""

import json

import pytest

from unsmooth.cli.main import main


@pytest.mark.parametrize("folder", ["cases", "reported"])
def test_every_case(shared_data, capsys, subtests, folder):
    cases = sorted((shared_data.parent / folder).glob("*/expected.json"))
    assert cases
    for case in cases:
        with subtests.test(case.parent.name):
            expected = json.loads(case.read_text(encoding="utf-8"))
            status = main(["inspect", str(case.parent / expected["path"]), *expected["args"], "--json"])
            out, err = capsys.readouterr()
            if "summary" in expected:
                assert status == 0, err
                assert {key: json.loads(out)[key] for key in expected["summary"]} == expected["summary"]
            else:
                assert (status, out) == (2, "")
            mentions = expected.get("warning_mentions", []) + expected.get("error_mentions", [])
            assert [mention for mention in mentions if mention not in err] == []


@pytest.mark.parametrize(
    ("path", "expected", "mention"),
    [
        ("facebook_pages", {"nodes": 22470, "edges": 171002 - 179, "features": 4714, "classes": 4}, "'page_type'"),
        ("wiki_chameleon", {"task": "node-regression", "edges": 31421 - 50, "features": 3132}, "--log-target"),
        ("cora_linqs", {"nodes": 2708, "edges": 5278, "features": 1433, "classes": 7}, "no header"),
        ("reddit_4584", {"nodes": 4584, "edges": 19460, "classes": 10}, "structure"),
        ("delaney_1144", {"task": "graph-regression", "graphs": 1144, "features": 74}, "'measured log"),
        ("bbbp/raw/BBBP.csv", {"graphs": 2039, "skipped": 11, "class_counts": {"0": 479, "1": 1560}}, "'p_np'"),
        ("tox21/raw/tox21.csv", {"task": "graph-multilabel", "graphs": 7823, "skipped": 8}, "'SR-p53'"),
    ],
)
def test_real_files_open_as_they_are(shared_data, capsys, path, expected, mention):
    assert main(["inspect", str(shared_data / path), "--json"]) == 0
    out, err = capsys.readouterr()
    assert {key: json.loads(out)[key] for key in expected} == expected
    assert mention in err
