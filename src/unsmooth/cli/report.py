"""`unsmooth report`."""

from pathlib import Path

from unsmooth.cli.flags import JsonFlag


def report(folder: Path, /, *, json: JsonFlag = False) -> None:
    """Draw the report again from the stored records.

    Args:
        folder: The --out folder of an earlier command.
    """
    from unsmooth.folder import Folder
    from unsmooth.records import read_study, to_json
    from unsmooth.report.page import write_report

    out = Folder(folder)
    read_study(out)  # A folder without a study is refused before the lock creates anything in it.
    with out.lock():
        page = write_report(study := read_study(out), out)
    print(to_json({"report": str(page), "kind": study.kind, "runs": len(study.runs)}) if json else f"Wrote {page}")
