"""The files that a `file` key names."""

import os
import re
from pathlib import Path

from runner.core.errors import clip, nearest
from runner.core.project import matching_paths, name_from
from runner.data.ordering import natural_order
from runner.spec.nodes import Node


def find_files(file: Node, folder: Path) -> dict[str, Node]:
    """Give each file's path from `folder`, with the entry of the spec that names it.

    The task graph has already refused any entry that leads outside the spec's project.
    """
    found: dict[str, Node] = {}
    seen: set[str] = set()
    for entry in file.each():
        for path in _matches(entry, folder):
            name = name_from(folder, path)
            if (real := os.path.realpath(path)) in seen:
                raise entry.refusal(
                    f"`{clip(name)}` is named twice, so its rows would count twice.",
                    "Name each file once.",
                )
            seen.add(real)
            found[name] = entry
    return found


def _matches(entry: Node, folder: Path) -> list[Path]:
    written = entry.text
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", written):
        raise entry.refusal(
            f"`{clip(written)}` is a URL, and a spec never reaches the network.",
            "Download the file, keep it beside the spec, and give its name.",
        )
    path = os.path.join(folder, written)
    # Excel keeps a lock file `~$name.xlsx` beside an open workbook.
    files = [
        each
        for each in matching_paths(folder, written)
        if os.path.isfile(each) and not ("*" in written and each.name.startswith("~$"))
    ]
    if files:
        return [files[index] for index in natural_order([str(each) for each in files])]
    if "*" not in written or "\0" in written:
        cause = "is not a file" if os.path.exists(path) else "was not found"
        raise entry.refusal(f"The data file `{clip(written)}` {cause}.", _mend(written, path))
    raise entry.refusal(
        f"No file matches `{clip(written)}`.", "Write the pattern relative to the spec's folder."
    )


def _mend(written: str, path: str) -> str:
    if os.path.isdir(path):
        return f'To read the files in a folder, write `"{clip(os.path.join(written, "*.csv"))}"`.'
    if "\\" in written:
        return "Write paths with `/`, which works on every system."
    parent, name = os.path.split(path)
    if os.path.isdir(parent) and os.access(parent, os.R_OK):
        beside = sorted(each for each in os.listdir(parent) if not each.endswith(".yaml"))
        if near := nearest(name, beside):
            return f"Did you mean `{written.removesuffix(name)}{near}`?"
    return "Write its path relative to the spec's folder."
