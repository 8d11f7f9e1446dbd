"""The tables of methods, backbones and settings, from their catalogue."""

from reference import table

from unsmooth.models.catalogue import as_typed, assignments, catalogue, changed_defaults


def components(kind):
    rows = [
        [
            f"`{c['name']}`",
            c["summary"],
            *([", ".join(c["stages"])] if kind == "methods" else []),
            "; ".join(changed_defaults(c)),
            c["source"],
        ]
        for c in catalogue()[kind]
    ]
    return table(
        ["Name", "What it does", *(["Stages"] if kind == "methods" else []), "Changes these defaults", "Source"], rows
    )


def settings(listed):
    rows = [[f"`{s['name']}`", as_typed(s["default"]), s["allowed"], s["help"]] for s in listed]
    return table(["Setting", "Default", "Takes", "Meaning"], rows)


def own_settings():
    return settings(s for kind in ("methods", "backbones") for c in catalogue()[kind] for s in c["settings"])


def shared_settings():
    graph, link = (assignments(catalogue()[f"{level}_defaults"]) for level in ("graph", "link"))
    return f"{settings(catalogue()['settings'])}\n\nGraph tasks start from {graph}.\nLink tasks start from {link}."
