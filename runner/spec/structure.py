"""The JSON Schema, assembled from a file for each kind, and its errors put in a user's words."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema_rs
import yaml

from runner.core.errors import Problem, Problems, clip, listing, nearest, suggest
from runner.core.registry import KINDS
from runner.spec.limits import stop_at_many
from runner.spec.nodes import Node

_FOLDER = Path(__file__).parent / "schema"
# The options of `data` that a kind takes if it takes another.
_COMPANIONS = {"file": ("columns", "records"), "by": ("labels",)}
# What to do where a kind lacks one of these options of `data`. Its nearest key would mislead.
_IN_PLACE_OF = {
    "by": "This kind has no groups. To repeat it for each value of a column, remove `by` and write "
    "`for_each: COLUMN` beside `kind`.",
    "unit": "This kind assumes independent rows. For clustered rows, use `kind: regression` with a "
    "random effect such as `(1 | subject)`.",
    **dict.fromkeys(
        ("variance", "var", "vi"),
        "Give its square root: `sd`, or in a meta-analysis `se`, as in `se: sqrt(vi)`.",
    ),
}
_TYPE_WORDS = {
    "object": "a mapping of `key: value` lines",
    "array": "a list",
    "number": "a number",
    "integer": "a whole number",
    "string": "text",
    "boolean": "`true` or `false`",
}


def kind_names() -> list[str]:
    """List the kinds of analysis in alphabetical order."""
    return sorted(KINDS)


def _read(path: Path) -> dict[str, Any]:
    loaded: dict[str, Any] = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    return loaded


@cache
def spec_schema() -> dict[str, Any]:
    """Give the JSON Schema of a spec: each kind's own keys, with those that all kinds share."""
    schema = _read(_FOLDER / "study.yaml")
    definitions = schema["definitions"]
    analysis = definitions["analysis"]
    analysis["properties"]["kind"]["enum"] = kind_names()
    common = {key: {"description": v["description"]} for key, v in analysis["properties"].items()}
    data_options = definitions.pop("data_options")
    for name in kind_names():
        kind = _read(KINDS[name].schema)
        if data := kind["properties"].get("data"):
            listed = kind.pop("data_options")
            keys = [each for key in listed for each in (key, *_COMPANIONS.get(key, ()))]
            shared = {key: data_options[key] for key in keys}
            data["properties"] = shared | data.get("properties", {})
            if "groups" in shared:
                within = {k: v for k, v in data["properties"].items() if k not in ("groups", "by")}
                each = data | {"description": "One group's data.", "properties": within}
                data["properties"]["groups"] = shared["groups"] | {"additionalProperties": each}
        for key, value in kind["properties"].items():
            # Editors show a description beside `$ref` only if it is written there.
            if "$ref" in value and "description" not in value:
                value["description"] = definitions[key]["description"]
        kind["properties"] = common | kind["properties"]
        definitions[f"kind_{name}"] = kind | {"additionalProperties": False}
        test = {"properties": {"kind": {"const": name}}, "required": ["kind"], "type": "object"}
        then = {"$ref": f"#/definitions/kind_{name}"}
        analysis.setdefault("allOf", []).append({"if": test, "then": then})
    return schema


@cache
def _validator(kinds: tuple[str, ...]) -> jsonschema_rs.Draft7Validator:
    """One is kept for each set of kinds, so that a kind that is registered later is known."""
    return jsonschema_rs.Draft7Validator(spec_schema(), mask="the value")


def check_structure(root: Node, problems: Problems) -> tuple[Node, set[tuple[str, ...]]]:
    """Add the schema's errors to `problems`. Give the tree, and the first keys of each bad path.

    A misspelt key is read as the key it is nearest to, so that the rest can still be checked.
    """
    while True:
        errors = list(_validator(tuple(KINDS)).iter_errors(root.plain()))
        unknown = [error for error in errors if error.kind.name == "additionalProperties"]
        if not unknown:
            break
        for error in sorted(unknown, key=lambda error: -len(error.instance_path)):
            root = _with_known_keys(root, list(error.instance_path), error, problems)
    for error in errors:
        problems.found.extend(_explain(error, root))
        stop_at_many(problems)
    return root, {tuple(map(str, error.instance_path[:2])) for error in errors}


def _child(node: Node, step: str | int) -> Node:
    child: Node = node.value[int(step)] if node.is_list else node[str(step)]
    return child


def _rule_holder(error: jsonschema_rs.ValidationError) -> dict[str, Any]:
    """The part of the schema that holds the broken rule."""
    part: Any = spec_schema()
    for step in error.schema_path[:-1]:
        part = part[int(step)] if isinstance(part, list) else part[str(step)]
    return dict(part)


def _with_known_keys(
    node: Node, path: list[str | int], error: jsonschema_rs.ValidationError, problems: Problems
) -> Node:
    if path:
        mended = _with_known_keys(_child(node, path[0]), path[1:], error, problems)
        if node.is_mapping:
            return node.changed({str(path[0]): mended})
        at = int(path[0])
        return replace(node, value=[*node.value[:at], mended, *node.value[at + 1 :]])
    known = list(_rule_holder(error)["properties"])
    changes: dict[str, Node | None] = {}
    keys = dict(node.keys or {})
    for key in error.kind.as_dict()["unexpected"]:
        changes[key] = None
        match = nearest(key, known)
        instead = _IN_PLACE_OF.get(key) if error.instance_path[-1:] == ["data"] else None
        mend = instead or _misplaced(key, _rule_holder(error)) or suggest(key, known)
        if match and match not in node and mend.startswith("Did") and ":" not in key:
            changes[match], keys[match] = node[key], node.key(key)
        problems.add(f"Unknown key `{clip(key)}`.", mend, node.key(key).position)
        stop_at_many(problems)
    return replace(node.changed(changes), keys=keys)


def _misplaced(key: str, holder: dict[str, Any]) -> str | None:
    definitions = spec_schema()["definitions"]
    if ":" in key:
        return f"Put a space after the colon: `{clip(key.replace(':', ': ', 1))}`."
    if key in holder["properties"].get("data", {}).get("properties", {}):
        return f"Move `{key}` under `data`."
    kinds = [name for name in kind_names() if key in definitions[f"kind_{name}"]["properties"]]
    if kinds and "kind" in holder["properties"]:
        return f"Remove it, or change `kind`: `{key}` belongs to {listing(kinds)}."
    if kinds:
        return (
            f"`{key}` belongs to an analysis: indent it to the same level as the analysis's `kind`."
        )
    return None


def _explain(error: jsonschema_rs.ValidationError, root: Node) -> Iterator[Problem]:
    node, key = root, root
    for step in error.instance_path:
        key = node.key(str(step)) if node.is_mapping else key
        node = _child(node, step)
    name = f"`{clip(key.text)}`" if key.text and key is not root else "The spec"
    rule, details = _rule_holder(error), error.kind.as_dict()
    about = rule.get("description", "")
    match error.kind.name:
        case "required":
            missing = details["property"]
            about = rule.get("properties", {}).get(missing, {}).get("description", "")
            yield Problem(f"{name} has no `{missing}`.", f"Add `{missing}`. {about}", key.position)
        case "enum":
            options = [str(option) for option in rule["enum"]]
            cause = f"{name} can't be `{clip(node.written())}`."
            yield Problem(cause, suggest(node.text, options), node.position)
        case "type":
            types = [rule["type"]] if isinstance(rule["type"], str) else rule["type"]
            if types[:2] == ["string", "number"]:
                types = [each for each in types if each not in ("number", "boolean")]
            found = "has no value" if node.value is None else f"can't be `{clip(node.written())}`"
            wanted = " or ".join(_TYPE_WORDS[each] for each in types if each in _TYPE_WORDS)
            hint = " Put text that holds `: ` or brackets in quotes." * (
                "string" in types and node.value is not None
            )
            place = key if node.value is None else node
            yield Problem(f"{name} {found}.", f"Write {wanted}.{hint} {about}", place.position)
        case "propertyNames":
            wrong = str(details["error"].instance)
            holder = _rule_holder(error)
            about = holder.get("propertyNames", holder)["description"]
            yield Problem(f"`{clip(wrong)}` can't be a name here.", about, node.key(wrong).position)
        case "minProperties" | "minItems":
            least = details["limit"]
            cause = f"{name} is empty." if not node.value else f"{name} has too few entries."
            yield Problem(cause, f"Give it at least {least}. {about}", node.position)
        case _:
            yield Problem(f"{name} is not allowed: {error.message}.", about, node.position)
