import sys
from collections.abc import Sequence
from pathlib import Path

from unsmooth.cli.flags import DataFlags, JsonFlag, Training, TrainingFlags, default_out
from unsmooth.cli.own_code import named_function
from unsmooth.data.options import DataOptions
from unsmooth.records import Run, to_json


def sweep(
    data: str | None = None,
    /,
    *,
    methods: str | None = None,
    depths: str = "2,8,32",
    seeds: int = 3,
    backbone: str | None = None,
    model: str | None = None,
    layers: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    out: Path | None = None,
    json: JsonFlag = False,
    training: TrainingFlags = Training(),
    options: DataFlags = DataOptions(),
) -> int:
    """Compare methods over depths and seeds. Repeat the command to resume it.

    Any setting takes several values, as in --set lr=0.01,0.001. The best is chosen on validation.

    Args:
        data: A name such as digits or cora, a folder or a file.
        methods: The methods to compare, with commas between them. The default is plain,dsgnn,tgcl+residual.
        depths: The numbers of message-passing layers, with commas between them.
        seeds: The number of seeds to run, counted from 0.
        backbone: The kinds of convolution, such as gcn (the default) or gcn,gat. --missing also takes several.
        model: Your own PyG model in place of a backbone, as module:function. The function takes the depth.
        layers: Also draw row-diff, col-diff and t-SNE maps of each method's deepest model.
        workers: The largest number of worker processes. By default one for each core, as far as memory allows.
        cluster: Run on a Dask cluster instead, such as tcp://scheduler:8786.
        out: A folder for the records and report.html. The default is out/DATA-sweep.
    """
    from unsmooth.api.sweep import sweep

    keywords = training.keywords(options, method=methods, backbone=backbone)
    if "method" in keywords:
        keywords["methods"] = keywords.pop("method")
    keywords["model"] = named_function(model)
    out = out or default_out(data, options, "sweep")
    result = sweep(
        data, depths=depths, seeds=seeds, layers=layers, workers=workers, cluster=cluster, out=out, **keywords
    )
    if json:
        runs, best = [run.summary() for run in result.runs], result.best.to_dict("records")
        print(to_json({"runs": runs, "reused": result.reused, "best": best}))
    else:
        _print(result.runs, with_best=bool(result.varied))
    if result.report:
        print(f"The report is {result.report}.", file=sys.stderr)
    return 0 if result.report and all(run.status != "failed" for run in result.runs) else 1


def _print(runs: Sequence[Run], with_best: bool) -> None:
    from rich.console import Console

    from unsmooth.report.sweep_page import sweep_content
    from unsmooth.report.sweep_tables import best_table, score_table

    console, content = Console(markup=False, highlight=False, emoji=False), sweep_content(runs)
    console.print(score_table(runs))
    if with_best:
        console.print(best_table(runs))
    for paragraph in (*content.conclusion, *content.reasons, *content.caveats):
        console.print(f"\n{paragraph}")
