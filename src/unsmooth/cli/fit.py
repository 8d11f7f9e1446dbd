import dataclasses
import sys
from pathlib import Path
from typing import Any

from unsmooth.cli.flags import DataFlags, JsonFlag, default_out
from unsmooth.data.options import DataOptions
from unsmooth.records import to_json
from unsmooth.studies.search.budget import Budget


def fit(
    data: str | None = None,
    /,
    *,
    budget: str = "5m",
    seed: int = 0,
    metric: str | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    device: str = "cpu",
    out: Path | None = None,
    json: JsonFlag = False,
    options: DataFlags = DataOptions(),
) -> None:
    """Search for the best model within a time budget. Repeat the command to resume it.

    Args:
        data: A name such as digits or cora, a folder or a file.
        budget: The time to spend, such as 90s, 5m or 1h30m. Earlier calls with the same --out count towards it.
        seed: The seed for any random split, and for the search.
        metric: The score to report and to choose by, such as roc_auc or mae. By default, the usual one for the data.
        workers: The largest number of worker processes. By default one for each core, as far as memory allows.
        cluster: Run on a Dask cluster instead, such as tcp://scheduler:8786.
        device: Where to compute: cpu, or a GPU such as cuda or cuda:1.
        out: A folder for the model, predictions.csv and report.html. By default out/DATA-fit.
    """
    clock = Budget.of(budget)  # The imports count too.
    from unsmooth.api.fit import fit
    from unsmooth.findings import FitFindings, decode
    from unsmooth.report.fit_summary import in_words
    from unsmooth.report.target_scores import print_targets
    from unsmooth.training.process import tune

    tune(1)  # The cores are the workers'.
    out = out or default_out(data, options, "fit")
    place: dict[str, Any] = {"workers": workers, "cluster": cluster, "device": device, "out": out}
    result = fit(data, budget=clock, seed=seed, metric=metric, **place | dataclasses.asdict(options))
    print(to_json(result.summary()) if json else "\n".join(in_words(decode(result.summary(), FitFindings))))
    if not json:
        print_targets(result.targets, result.judged_on)
    print(f"The model, predictions.csv and report.html are in {out}.", file=sys.stderr)
