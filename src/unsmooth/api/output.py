"""Write a study's result into its `--out` folder. Matplotlib and pandas are imported only here, since they are slow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from unsmooth.data.dataset import Dataset, Split
from unsmooth.folder import Folder
from unsmooth.models.model import Model
from unsmooth.records import STUDY_FILE, Study, study_json
from unsmooth.results import PREDICTIONS_FILE, Files, claim_result, publish


@contextmanager
def reserved(out: str | os.PathLike[str] | None, with_model: bool) -> Iterator[Folder | None]:
    """The folder, checked and locked for the whole of a command. It is None if `out` is."""
    if out is None:
        yield None
        return
    with (folder := Folder(out)).lock(wait=False):
        claim(folder, with_model)
        yield folder


def claim(folder: Folder, with_model: bool) -> None:
    from unsmooth.report.page import claim_report

    claim_result(folder, with_model)
    claim_report(folder)


def model_with_predictions(model: Model, data: Dataset, columns: dict[str, np.ndarray], split: Split) -> Files:
    from unsmooth.models.predictions import to_csv

    return {**model.files(), PREDICTIONS_FILE: to_csv(model.tabulate(data, columns, split))}


def publish_study(folder: Folder, study: Study, model_files: Files | None = None, keep_earlier: bool = True) -> None:
    """The study's runs are already stored. All is computed before any file of an earlier result is touched."""
    from unsmooth.report.page import report_files

    keys = [run.key for run in study.runs]
    files = {**(model_files or {}), STUDY_FILE: study_json(study.kind, keys, study.findings), **report_files(study)}
    publish(folder, files, keep_earlier)
