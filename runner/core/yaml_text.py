"""Text written as YAML, for the lines that messages and reports offer to paste into a spec."""

import json
import re
from collections.abc import Iterable, Mapping

from runner.core.errors import clip

# Text that YAML reads as itself without quotes, even inside brackets.
_PLAIN = re.compile(r"(?:[\w.(]|[-+]\w)(?:[^:#,{}\[\]\x00-\x1f\x7f-\x9f\u2028\u2029]*[\w.)%])?")
_OTHER_TYPE = re.compile(r"(?i)true|false|null|[-+]?[\d.]+(e[-+]?\d+)?|0[xo][\da-f]+")
_WHOLE_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})")
# Outside brackets, these mean nothing to YAML unless they start the text.
_FLOW_MARKS = re.compile(r"(?<=.)[,\[\]]")
_MAX_LABEL = 500


def yaml_string(text: str, *, in_brackets: bool = True) -> str:
    """Return text that a spec reads back as this string, in quotes only if it needs them."""
    is_plain = _PLAIN.fullmatch(text if in_brackets else _FLOW_MARKS.sub("_", text))
    # The reader takes an open parenthesis for a call that a comma has cut short.
    bare = is_plain and not _OTHER_TYPE.fullmatch(text) and text.count("(") <= text.count(")")
    return text if bare else json.dumps(text, ensure_ascii=False)


def yaml_label(text: str) -> str:
    """Return a key, a column's name or a cell's text, where a whole number needs no quotes."""
    return text if _WHOLE_NUMBER.fullmatch(text) else yaml_string(text)


def yaml_list(labels: Iterable[str]) -> str:
    """Return a list that a spec reads back as these labels. A very long one is cut short."""
    return f"[{', '.join(clip(yaml_label(text), _MAX_LABEL) for text in labels)}]"


def yaml_block(key: str, entries: Mapping[str, str]) -> str:
    """Return the lines of a spec that give `key` these entries."""
    pairs = ([yaml_string(text, in_brackets=False) for text in pair] for pair in entries.items())
    return "\n  ".join([f"{key}:", *map(": ".join, pairs)])
