"""Which cells each table and figure has."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import resources
from typing import Any

from unsmooth.studies.papers.cell import Cell, Profile
from unsmooth.studies.papers.protocols import GRAPH_LAYERS, GRAPH_SETS, NODE_LAYERS, TGCL_LAYERS, dsgnn, tgcl

_CITATIONS = "cora", "citeseer", "pubmed"
_THREE = "plain", "jknet", "dsgnn"
_FIVE = *_THREE, "pairnorm", "dsgnn+pairnorm"
_HELD_OUT = "held-out:1.0"
_TIMED = {"epochs": 30, "validate_every": 1}


def plans(profile: Profile) -> dict[str, list[Cell]]:
    full = profile == "full"

    def table(name: str, protocol: Any, searched: Sequence[int] | None, **cell: Any) -> Iterator[Cell]:
        """The full profile searches the depths that the paper did. The reduced one takes the depth that it found."""
        for data, method, masked, published in _published(name):
            layers = searched if full and searched else published[:1]
            missing = {"missing": f"cells:{masked}"} if masked else {}
            yield protocol(profile, data, method, layers, published=published, **missing, **cell)

    def curves(
        protocol: Any, sets: Sequence[str], methods: Sequence[str], depths: Sequence[int], **cell: Any
    ) -> list[Cell]:
        return [protocol(profile, data, method, [n], **cell) for data in sets for method in methods for n in depths]

    def paired(cell: Cell) -> Cell:
        """Two cells that chose gain and dropout apart would differ by those more than by the matter in hand."""
        return cell if full else replace(cell, grid={"point": cell.grid["point"][:1]})

    citations, graph_sets = (_CITATIONS, GRAPH_SETS) if full else (["cora"], ["esol"])
    node_depths, graph_depths = (NODE_LAYERS, GRAPH_LAYERS) if full else ((2, 10, 25), (2, 8, 16))
    tgcl_depths, tgcl_sets = (TGCL_LAYERS, [*_CITATIONS, "reddit"]) if full else ((2, 10, 60), ["cora"])
    with_residual = "residual", "tgcl+residual"
    by_missing = (with_residual, TGCL_LAYERS) if full else (["tgcl+residual"], (2, 5, 10, 20))
    cells = {
        "dsgnn-table-1": table("dsgnn-table-1", dsgnn, GRAPH_LAYERS),
        "dsgnn-table-2": table("dsgnn-table-2", dsgnn, NODE_LAYERS),
        "dsgnn-table-3": table("dsgnn-table-3", dsgnn, NODE_LAYERS, missing=_HELD_OUT),
        "dsgnn-table-5": table("dsgnn-table-5", dsgnn, None),
        "dsgnn-table-6": table("dsgnn-table-6", dsgnn, None, missing=_HELD_OUT),
        "dsgnn-figure-2": curves(dsgnn, graph_sets, _THREE, graph_depths),
        "dsgnn-figure-3": curves(dsgnn, citations, _FIVE, node_depths),
        "dsgnn-figure-4": curves(dsgnn, citations, _FIVE, node_depths, missing=_HELD_OUT),
        "dsgnn-figure-5": curves(dsgnn, citations, _THREE, [25], inside=True),
        "dsgnn-figure-6": curves(dsgnn, citations, _THREE, [25], inside=True),
        "dsgnn-figure-7": curves(dsgnn, ["cora"], _THREE, [25], inside=True),
        "tgcl-table-2": table("tgcl-table-2", tgcl, None),
        "tgcl-table-3": table("tgcl-table-3", tgcl, TGCL_LAYERS, repeats=3),
        "tgcl-figure-2a": curves(tgcl, ["cora"], ["plain", "tgcl", *with_residual], tgcl_depths),
        "tgcl-figure-2b": [
            cell
            for base in ("gcn", "gat", "sgc")
            for cell in curves(tgcl, tgcl_sets, ["plain", "tgcl"], [10], backbone=base)
        ],
        "tgcl-figure-2c": curves(tgcl, ["cora"], ["tgcl"], (2, *range(10, 61, 10)), settings=_TIMED),
        # What the papers leave open, or claim on the strength of a search that the reduced tables skip.
        "topology-weights": [
            paired(tgcl(profile, data, "tgcl", [10], variant=variant, settings={"tgcl.topology": not variant}))
            for data in ("cora", "photo")
            for variant in ("", "σ = γ = 1")
        ],
        "dsgnn-with-tgcl": curves(
            tgcl, citations, ["plain", "tgcl", "dsgnn", "dsgnn+tgcl"], [10, 30] if full else [10]
        ),
        "depth-by-missing": [
            cell
            for missing in (None, "cells:0.5", "cells:0.75")
            for cell in curves(tgcl, citations, *by_missing, missing=missing)
        ],
    }
    return {name: list(plan) for name, plan in cells.items()}


def _published(name: str) -> Iterator[tuple[str, str, float | None, list[Any]]]:
    for row in tomllib.loads(resources.files(__package__).joinpath("published.toml").read_text("utf-8"))[name]:
        method, masked = row.pop("method"), row.pop("masked", None)
        yield from ((data, method, masked, figures) for data, figures in row.items())
