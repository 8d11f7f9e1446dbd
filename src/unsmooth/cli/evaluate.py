import dataclasses
from pathlib import Path

from unsmooth.cli.flags import DataFlags, JsonFlag
from unsmooth.cli.own_code import ModelFlag, named_function
from unsmooth.data.options import DataOptions
from unsmooth.records import to_json


def evaluate(
    model: Path,
    data: str | None = None,
    /,
    *,
    metric: str | None = None,
    function: ModelFlag = None,
    device: str = "cpu",
    json: JsonFlag = False,
    options: DataFlags = DataOptions(),
) -> None:
    """Score a saved model on new labelled data.

    Args:
        model: The --out folder of train or fit.
        data: Data with the model's columns and targets. Every row that has a label is scored.
        metric: The score to report first, such as r2 or f1. By default, the one that the model was chosen by.
        device: Where to compute: cpu, or a GPU such as cuda or cuda:1.
    """
    from unsmooth.api.evaluate import evaluate
    from unsmooth.models.loading import load_model
    from unsmooth.report.target_scores import print_targets
    from unsmooth.report.wording import counted, number
    from unsmooth.training.process import tune

    tune()
    loaded = load_model(model, device=device, model=named_function(function))
    found = evaluate(loaded, data, metric=metric, **dataclasses.asdict(options))
    if json:
        print(to_json(found.summary()))
        return
    print(f"{found.data}: {found.metric} {number(found.score, 4)} on {counted(found.rows, 'labelled row')}")
    if found.seen and found.seen < found.rows:
        others = counted(found.rows - found.seen, "row")
        print(f"{found.metric} {number(found.unseen_score, 4)} on the {others} that the model has not seen")
    print_targets(found.targets, "given")
