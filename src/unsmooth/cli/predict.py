import sys
from pathlib import Path

from unsmooth.cli.flags import DataFlags, JsonFlag
from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError
from unsmooth.folder import Folder
from unsmooth.records import to_json


def predict(
    model: Path,
    data: str | None = None,
    /,
    *,
    out: Path,
    embeddings: Path | None = None,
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
        device: Where to compute: cpu, or a GPU such as cuda or cuda:1.
    """
    from unsmooth.models.loading import load_model
    from unsmooth.models.predictions import embedding_table, to_csv
    from unsmooth.training.process import tune

    tune()
    loaded = load_model(model, device=device)
    if embeddings and embeddings.resolve() == out.resolve():
        raise InputError("--out and --embeddings name the same file. Give each its own.")
    files = [file for file in (out, embeddings) if file]
    for file in files:
        if file.suffix.lower() != ".csv" or file.is_dir():
            raise InputError(f"{file} is not the name of a CSV file. Give one such as predictions.csv.")
    dataset = loaded.read(data, options)
    for file in files:
        Folder(file.parent).claim(file.name)
    table = loaded.tabulate(dataset, loaded.columns(dataset))
    tables = {out: table} | ({embeddings: embedding_table(dataset, loaded.embeddings(dataset))} if embeddings else {})
    for file, content in tables.items():
        with (folder := Folder(file.parent)).lock():
            folder.write(file.name, to_csv(content))
    rows, skipped = len(table), int((table.iloc[:, -1] != "").sum())
    if json:
        print(
            to_json({"out": str(out), "embeddings": embeddings and str(embeddings), "rows": rows, "skipped": skipped})
        )
    else:
        without = f", {skipped:,} of them with a reason instead of a prediction" if skipped else ""
        print(f"Wrote {rows:,} rows to {out}{without}.", file=sys.stderr)
