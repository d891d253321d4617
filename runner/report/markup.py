"""Small operations on plain strings, which sentences and writers share."""

import re
from collections.abc import Container
from itertools import count
from typing import Any

# Control characters, marks that reverse the direction of text, and what XML can't hold.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_BREAKS = re.compile(r"[\t\n]+")
# Unicode has a picture for each ASCII control character, from here on.
_CONTROL_PICTURES = 0x2400


def cleaned(value: Any) -> Any:
    """Copy a string or other JSON values, showing each control character by its picture."""
    if isinstance(value, str):
        return _UNSAFE.sub(_picture, value)
    if isinstance(value, dict):
        return {cleaned(key): cleaned(each) for key, each in value.items()}
    return [cleaned(each) for each in value] if isinstance(value, list) else value


def _picture(found: re.Match[str]) -> str:
    return chr(_CONTROL_PICTURES + ord(found[0])) if found[0] < " " else "\ufffd"


def one_line(text: str) -> str:
    """Return the text on one line and with no control character, as every writer needs it."""
    return text if text.isprintable() else _UNSAFE.sub(_picture, _BREAKS.sub(" ", text))


def backticks(text: str, least: int) -> str:
    """Return a fence of at least `least` backticks that nothing in the text can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def capital(text: str) -> str:
    """Capitalise the first letter, and leave the others as they are."""
    return text[:1].upper() + text[1:]


def in_sentence(name: str) -> str:
    """Take the capital off a name, unless it is an acronym or a symbol."""
    return name[0].lower() + name[1:] if name[1:2].islower() else name


def quoted(label: str) -> str:
    """Quote a label of several words, which would otherwise read as part of its sentence."""
    return f"“{label}”" if " " in label else label


def plural(noun: str) -> str:
    """Return the regular English plural of a noun, or the noun itself if it looks plural."""
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    if noun.endswith(("ss", "us", "x", "ch", "sh")):
        return f"{noun}es"
    return noun if noun.endswith("s") else f"{noun}s"


def unused(name: str, taken: Container[str]) -> str:
    """Return the name, with a number after it if it is taken."""
    choices = (f"{name} ({index})" if index > 1 else name for index in count(1))
    return next(each for each in choices if each not in taken)
