"""The reference of the command line and of Python, from the code's signatures and docstrings. See generate.py."""

import inspect
import re
from importlib import import_module

from docstring_parser import DocstringStyle, parse

from unsmooth.cli.main import app

SHARED_GROUPS = "Training", "Data"


def table(header, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def cell(text):
    return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")


def arguments_of(command):
    """The arguments that `--help` shows, by the name of their group."""
    groups = {}
    for argument in app[command].assemble_argument_collection(parse_docstring=True):
        if argument.show:
            group = argument.parameter.group[0].name
            groups.setdefault(group if group in SHARED_GROUPS else "own", []).append(argument)
    return groups


def flags(arguments):
    def default(field):
        if field.required:
            return "required"
        return "" if field.default in (None, (), "") or field.default is False else f"`{field.default}`"

    rows = [[f"`{each.name}`", default(each.field_info), cell(each.parameter.help)] for each in arguments]
    return table(["Argument", "Default", "Meaning"], rows)


def commands():
    sections = []
    for name in (name for name in app if not name.startswith("-")):
        groups = arguments_of(name)
        sections += f"## {name}", described(inspect.getdoc(app[name].default_command)), flags(groups["own"])
        if shared := [f"[{group.lower()} options](#{group.lower()}-options)" for group in groups if group != "own"]:
            sections.append(f"It also takes the {' and the '.join(shared)}.")
    for group in SHARED_GROUPS:
        sections += f"## {group} options", flags(arguments_of("train")[group])
    return "\n\n".join(sections)


def described(docstring):
    return re.split(r"\n\n(?:Args|Attributes):\n", docstring)[0].strip()


def signature(name, function):
    """The call, without annotations. A long one has a line for each parameter."""
    whole = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values() if each.name != "self"]
    listed = str(whole.replace(parameters=bare, return_annotation=whole.empty))[1:-1].replace("'", '"')
    if len(name + listed) > 100:
        listed = "\n    " + listed.replace(", ", ",\n    ") + ",\n"
    return f"```text\n{name}({listed})\n```"


def entry(name, member):
    docstring = inspect.getdoc(member)
    is_called = inspect.isfunction(member) or "__init__" in vars(member)
    parts = [f"### {name}", *([signature(name, member)] if is_called else []), described(docstring)]
    if arguments := [each for each in parse(docstring, DocstringStyle.GOOGLE).params if each.args[0] == "param"]:
        parts.append(table(["Argument", "Meaning"], [[f"`{a.arg_name}`", cell(a.description)] for a in arguments]))
    return "\n\n".join(parts)


def python(home, *names):
    """The entries of a module or a class. Without names, those of all the functions and classes in its `__all__`."""
    module, _, owner = home.partition(":")
    parent = getattr(import_module(module), owner) if owner else import_module(module)
    members = {name: getattr(parent, name) for name in names or parent.__all__}
    prefix = f"{owner.lower()}." if owner else ""
    return "\n\n".join(entry(prefix + name, member) for name, member in members.items() if callable(member))
