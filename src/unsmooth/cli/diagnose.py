import sys
from pathlib import Path

from unsmooth.cli.flags import DataFlags, JsonFlag, Training, TrainingFlags
from unsmooth.data.options import DataOptions
from unsmooth.records import to_json


def diagnose(
    data: str | None = None,
    /,
    *,
    method: str | None = None,
    backbone: str | None = None,
    depth: int | None = None,
    seed: int = 0,
    seeds: int = 1,
    out: Path | None = None,
    json: JsonFlag = False,
    training: TrainingFlags = Training(),
    options: DataFlags = DataOptions(),
) -> None:
    """Find out why depth hurts, or whether more would help, and try a remedy.

    Args:
        data: A name such as digits or cora, a folder or a file.
        method: The remedies that the model already has, joined by +. The default, plain, has none.
        backbone: The kind of convolution, such as gcn (the default), gat or sage.
        depth: The depth to diagnose, in message-passing steps. The default is 32.
        seed: The seed for the initial weights, the dropout and any random split.
        seeds: How many times to train each model, on the same split. The verdict allows for their spread.
        out: A folder for the records and report.html.
    """
    from unsmooth.api.diagnose import diagnose

    keywords = training.keywords(options, method=method, backbone=backbone, depth=depth)
    diagnosis = diagnose(data, seed=seed, seeds=seeds, out=out, **keywords)
    print(to_json(diagnosis.findings()) if json else diagnosis)
    if out:
        print(f"The report is {out / 'report.html'}.", file=sys.stderr)
