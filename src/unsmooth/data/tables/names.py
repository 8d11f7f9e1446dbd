"""The names that people and other tools give to columns. They are compared by `key`."""

import re
import unicodedata


def _set(words: str) -> tuple[str, ...]:
    return tuple(words.split())


ID = _set("id nodeid node idid vertexid vertex nodeindex nodeidx nodename nid key sharedname name")
GRAPH = _set("graphid graph graphindex graphidx graphname graphindicator gid")
WEIGHT = _set("weight weights edgeweight w wt strength gewicht poids peso")
TYPE = _set(
    "edgetype type relation relationtype relationship relationshiptype reltype rel etype linktype predicate "
    "interaction interactiontype kind"
)
SMILES = _set("smiles canonicalsmiles isomericsmiles smile smi")
SPLIT = _set("split splits set subset partition")
TARGET = _set("label labels target class y")
FEATURE = _set("featureid feature featureindex featid feat attribute word wordid term token tag")
ENDS = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("source", "destination"),
    ("origin", "destination"),
    ("from", "to"),
    ("startid", "endid"),
    ("start", "end"),
    ("head", "tail"),
    ("subject", "object"),
    ("parent", "child"),
    ("sender", "receiver"),
    ("citing", "cited"),
    ("u", "v"),
)
HEADINGS = frozenset(
    name
    for name in (*ID, *GRAPH, *WEIGHT, *SMILES, *SPLIT, *TARGET, *FEATURE, *sum(ENDS, ()), "fromnodeid")
    if len(name) > 1
)


def key(name: str) -> str:
    """The name without letter case, spaces and punctuation."""
    return "".join(words(name)) or name


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def heading(saved_name: str | None) -> str | None:
    """A column that was known only by its position is no guide, since a new table may have another one there."""
    return None if re.fullmatch(r"column \d+", saved_name or "") else saved_name


def natural(text: str) -> tuple[list[str], str]:
    """A sort key by which `x2` comes before `x10`."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [part.zfill(20) if position % 2 else part for position, part in enumerate(parts)], text
