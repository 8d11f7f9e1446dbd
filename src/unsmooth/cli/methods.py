from typing import Any

from rich.console import Console
from rich.padding import Padding

from unsmooth.cli.flags import JsonFlag
from unsmooth.records import to_json


def methods(*, json: JsonFlag = False) -> None:
    """List every method and backbone, with its settings and its source."""
    from unsmooth.models.catalogue import as_typed, assignments, catalogue, changed_defaults

    listing, console = catalogue(), Console(markup=False, highlight=False)
    if json:
        print(to_json(listing))
        return

    def show(text: str, indent: int, style: str = "none") -> None:
        console.print(Padding(text, (0, 0, 0, indent), style=style, expand=False))

    def show_settings(settings: list[dict[str, Any]], indent: int) -> None:
        for setting in settings:
            show(f"{setting['name']}={as_typed(setting['default'])}  ({setting['allowed']})", indent, "cyan")
            show(setting["help"], indent + 4)

    for kind, title in (("methods", "Methods, to join with +"), ("backbones", "Backbones")):
        console.rule(title)
        for entry in listing[kind]:
            show(entry["name"], 0, "bold")
            sets = [f"Sets {words}" for words in changed_defaults(entry)]
            for line in filter(None, (entry["summary"], entry["source"] and f"Source: {entry['source']}", *sets)):
                show(line, 4)
            show_settings(entry["settings"], 4)
    console.rule("Shared settings")
    show_settings(listing["settings"], 0)
    show(f"Graph tasks start from {assignments(listing['graph_defaults'])}.", 0)
