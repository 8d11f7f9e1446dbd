import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unsmooth.cli.flags import DataFlags, JsonFlag
from unsmooth.cli.own_code import ModelFlag, named_function
from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError
from unsmooth.records import to_json


def predict(
    model: Path,
    data: str | None = None,
    /,
    *,
    out: Path,
    function: ModelFlag = None,
    embeddings: Path | None = None,
    pairs: Path | None = None,
    top: int | None = None,
    keep: tuple[str, ...] = (),
    explain: bool = False,
    workers: int | None = None,
    device: str = "cpu",
    json: JsonFlag = False,
    options: DataFlags = DataOptions(),
) -> None:
    """Predict with a saved model, one row for each input row.

    Args:
        model: The --out folder of train or fit.
        data: New molecules, a grown graph, or another graph with the same columns. It needs no labels.
        out: The CSV file to write.
        embeddings: A second CSV file, for the learned vectors.
        pairs: For a link model, a table of pairs of ids to score on the graph.
        top: For a link model, suggest so many new links for each node of the graph.
        keep: An input column to copy to the output. Repeat the option for several.
        explain: Add the nearest training molecules, or the columns and neighbours that mattered most.
        workers: The number of processes for molecules. By default one for each core, as far as memory allows.
        device: Where to compute: cpu, or a GPU such as cuda or cuda:1.
    """
    with _kept_from_the_collector():
        from unsmooth.models.loading import load_model
        from unsmooth.models.streaming import Request, predict_to_files
        from unsmooth.training.process import tune

    tune()
    loaded = load_model(model, device=device, model=named_function(function))
    if embeddings and embeddings.resolve() == out.resolve():
        raise InputError("--out and --embeddings name the same file. Give each its own.")
    files = [file for file in (out, embeddings) if file]
    for file in files:
        if file.suffix.lower() != ".csv" or file.is_dir():
            raise InputError(f"{file} is not the name of a CSV file. Give one such as predictions.csv.")
    request = Request(
        options=options, keep=keep, explain=explain, pairs=pairs, top=top, embeddings=embeddings is not None
    )
    rows, skipped = predict_to_files(loaded, data, request, files, workers)
    if json:
        print(
            to_json({"out": str(out), "embeddings": embeddings and str(embeddings), "rows": rows, "skipped": skipped})
        )
    else:
        without = f", {skipped:,} of them with a reason instead of a prediction" if skipped else ""
        print(f"Wrote {rows:,} rows to {out}{without}.", file=sys.stderr)


@contextmanager
def _kept_from_the_collector() -> Iterator[None]:
    """Imports make many objects and little garbage. Searching them again and again, and at exit, takes a second."""
    if "torch" in sys.modules:  # Another program is calling, and its objects must stay collectable.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
