"""A command's result in its `--out` folder: the model, its predictions, the study and the report.

These files belong together. They are replaced only by a complete new set, and the earlier set moves to `previous/`.
"""

from collections.abc import Mapping

from unsmooth.folder import Folder
from unsmooth.progress import say
from unsmooth.records import STUDY_FILE, Study, read_study, write_run

MODEL_FILE, WEIGHTS_FILES = "model.json", "weights-*.safetensors"
PREDICTIONS_FILE, REPORT_FILE = "predictions.csv", "report.html"
PREVIOUS = "previous"
_OF_THE_STUDY = REPORT_FILE, "figures/*", "tables/*", STUDY_FILE
Files = Mapping[str, bytes | str]


def stored_study(folder: Folder) -> Study | None:
    """The folder's study, if it has one. One of a newer format is refused, since replacing it would lose it."""
    return read_study(folder) if (folder.path / STUDY_FILE).exists() else None


def has_result(folder: Folder) -> bool:
    return any((folder.path / name).exists() for name in (MODEL_FILE, STUDY_FILE))


def claim_result(folder: Folder, with_model: bool) -> None:
    """Refuse now, before any long work, if a result could not be published here later."""
    folder.claim(STUDY_FILE, "runs/KEY.json", *([MODEL_FILE, PREDICTIONS_FILE] if with_model else []))
    stored_study(folder)
    if has_result(folder):
        folder.claim(f"{PREVIOUS}/KEY")
        if (previous := Folder(folder.path / PREVIOUS)).path.exists():
            previous.claim(*_result_files(folder))


def publish(folder: Folder, files: Files, keep_earlier: bool = True) -> None:
    """Make these files the folder's result. The caller holds the folder's lock.

    Files without a model leave the folder's model in place. A kill at any moment leaves a whole model, never beside
    another model's predictions, and the earlier result whole either in the folder or in `previous/`.
    """
    if keep_earlier and any(name in files and (folder.path / name).exists() for name in (MODEL_FILE, STUDY_FILE)):
        _keep_as_previous(folder, files.get(MODEL_FILE))
    _replace(folder, files, replaces_model=MODEL_FILE in files)


def _keep_as_previous(folder: Folder, new_model: bytes | str | None) -> None:
    """Two copies of one model would push out another model, so a model that is kept anyway is not copied."""
    previous, earlier = Folder(folder.path / PREVIOUS), _result_files(folder)
    is_copy_unfinished = STUDY_FILE in earlier and previous.read_own(STUDY_FILE) is None
    kept_models = new_model, None if is_copy_unfinished else previous.read_own(MODEL_FILE)
    if MODEL_FILE in earlier and earlier[MODEL_FILE] in kept_models:
        return
    runs = study.runs if (study := stored_study(folder)) else []
    with previous.lock():
        for run in runs:
            write_run(previous, run)
        _replace(previous, earlier, replaces_model=True)
        for file in previous.path.glob(f"runs/{'[0-9a-f]' * 24}.json"):
            if file.stem not in {run.key for run in runs}:
                file.unlink()
    say(f"The earlier result in {folder.path} is kept in {previous.path}.")


def _replace(folder: Folder, files: Files, replaces_model: bool) -> None:
    """Remove what describes the old model, then switch models by writing `model.json`, and write the study last."""
    folder.claim(*files)
    model_changes = replaces_model and folder.read_own(MODEL_FILE) not in (None, files.get(MODEL_FILE))
    if model_changes or STUDY_FILE in files:
        for name in folder.names(*_OF_THE_STUDY, *([PREDICTIONS_FILE] if model_changes else [])):
            folder.remove(name)
    for name in sorted(
        files, key=lambda name: (not name.startswith("weights-"), name != MODEL_FILE, name == STUDY_FILE)
    ):
        folder.write(name, files[name])
    for name in folder.names(MODEL_FILE, WEIGHTS_FILES) if replaces_model else []:
        if name not in files:
            folder.remove(name)


def _result_files(folder: Folder) -> dict[str, bytes]:
    names = folder.names(MODEL_FILE, WEIGHTS_FILES, PREDICTIONS_FILE, *_OF_THE_STUDY)
    return {name: content for name in names if (content := folder.read_own(name)) is not None}
