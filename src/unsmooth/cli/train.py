import sys
from pathlib import Path

from unsmooth.cli.flags import DataFlags, JsonFlag, Training, TrainingFlags
from unsmooth.cli.own_code import named_function
from unsmooth.data.options import DataOptions
from unsmooth.records import Run, to_json

TRIM_TOLERANCE = 0.01


def train(
    data: str | None = None,
    /,
    *,
    method: str | None = None,
    backbone: str | None = None,
    model: str | None = None,
    depth: int | None = None,
    seed: int = 0,
    trim: bool = False,
    out: Path | None = None,
    json: JsonFlag = False,
    training: TrainingFlags = Training(),
    options: DataFlags = DataOptions(),
) -> int:
    """Train one model.

    Args:
        data: A name such as digits or cora, a folder or a file.
        method: Remedies joined by +, such as dsgnn+residual. The default, plain, has none.
        backbone: The kind of convolution: gcn (the default), gat, sgc, sage, gin, mlp, or PyG's, as in pyg:GraphConv.
        model: Your own PyG model in place of a backbone, as module:function. The function takes the depth.
        depth: The number of message-passing layers.
        seed: The seed for the initial weights, the dropout and any random split.
        trim: Under dsgnn, keep the fewest layers whose validation score is within 1 % of the best. For another
            tolerance, use --set trim=0.02.
        out: A folder for the model, predictions.csv and report.html.
    """
    from unsmooth.api.train import train
    from unsmooth.report.target_scores import print_targets
    from unsmooth.training import ranks

    keywords = training.keywords(options, method=method, backbone=backbone, depth=depth)
    if trim:
        keywords["settings"].setdefault("trim", TRIM_TOLERANCE)
    result = train(data, model=named_function(model), seed=seed, out=out, **keywords)
    if ranks.is_first():
        print(to_json(result.summary()) if json else _in_words(result))
        if not json:
            print_targets(result.targets, result.held_out_part)
        if out and result.model:
            print(f"The model, predictions.csv and report.html are in {out}.", file=sys.stderr)
    return 1 if result.status == "diverged" else 0


def _in_words(run: Run) -> str:
    lines = [f"{run.data}: {run.method} on {run.backbone}, depth {run.depth}, seed {run.seed}, {run.split} split"]
    if run.status == "diverged":
        return "\n".join([*lines, f"Diverged. {run.notes[-1]}"])
    scores = (("train", run.train), ("validation", run.val), ("test", run.test))
    lines += [f"{run.metric}: " + ", ".join(f"{part} {value:.4g}" for part, value in scores if value is not None)]
    if run.has_epochs:
        pace = f"{1000 * (run.seconds_per_epoch or 0):,.0f} ms each on the {run.kernels} kernels"
        lines += [f"Chose epoch {run.best_epoch} of {run.epochs}, at {pace}."]
    if run.prefixes:
        shown = sorted({*(2**power for power in range(len(run.prefixes).bit_length())), len(run.prefixes)})
        lines += ["Validation by heads used: " + ", ".join(f"{k}: {run.prefixes[k - 1]:.3g}" for k in shown)]
    return "\n".join(lines)
