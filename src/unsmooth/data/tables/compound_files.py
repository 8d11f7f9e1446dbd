"""SDF and .smi files, as tables with a column of SMILES."""

import re

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names, typed
from unsmooth.data.tables.content import text_encoding
from unsmooth.data.tables.table import Table

_FIELD = re.compile(r"^>[^<\n]*<([^>\n]+)>[^\n]*((?:\n[^\n]+)*)", re.MULTILINE)


def from_sdf(content: bytes, file: str, options: DataOptions) -> Table:
    """The columns are `smiles`, `name` and the data fields. A record's line is its first one."""
    from unsmooth.data.molecules import smiles_of_block

    text = content.decode(text_encoding(content, file, options.text_encoding)).replace("\r\n", "\n").replace("\r", "\n")
    records, lines, line = [], [], 1
    for block in re.split(r"(?m)^\$\$\$\$.*\n?", text):
        if block.strip():
            structure, end, data = block.partition("M  END")
            fields = dict(_FIELD.findall(data))
            stated = [fields.pop(name) for name in list(fields) if names.key(name) == "smiles"]
            smiles = smiles_of_block(f"{structure}{end}\n") or "".join(stated[:1])
            records.append({"smiles": smiles, "name": structure.partition("\n")[0]} | fields)
            lines.append(line)
        line += block.count("\n") + 1
    return typed.from_records(records, file, options, lines)


def tab_separated_smi(content: bytes) -> bytes:
    """In a .smi file without a header, all that follows the SMILES is the name, spaces included."""
    if b"\t" in content or b"smiles" in content[:200].lower():
        return content
    return re.sub(rb"(?m)^([^\s#]\S*) +", rb"\1\t", content)
