"""The JSON schema of the stored results, generated from their types."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

from runner.results.analysis import StudyResult
from runner.results.record import Record

_NUMBER = {
    "description": 'A number; null if it is undefined; "inf" or "-inf" if it is infinite.',
    "anyOf": [{"type": ["number", "null"]}, {"enum": ["inf", "-inf"]}],
}


def results_schema() -> dict[str, Any]:
    """Return the schema of results.json in draft 7, the draft that editors support best."""
    _, generated = msgspec.json.schema_components(
        [StudyResult], ref_template="#/definitions/{name}"
    )
    definitions = {
        record.__name__: _definition(record, generated[record.__name__])
        for record in _subclasses(Record)
        if record.__name__ in generated
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **definitions.pop(StudyResult.__name__),
        "title": "Posterity results",
        "definitions": {"number": _NUMBER, **dict(sorted(definitions.items()))},
    }


def _subclasses(record: type[Record]) -> Iterator[type[Record]]:
    for each in record.__subclasses__():
        yield each
        yield from _subclasses(each)


def _definition(record: type[Record], generated: dict[str, Any]) -> dict[str, Any]:
    descriptions, properties = _field_descriptions(record), {}
    for name, field in generated["properties"].items():
        # A field that holds its default is left out, so an optional one is never stored as None.
        if field.pop("default", ...) is None and name not in record.always_stored:
            options = [each for each in field.pop("anyOf") if each != {"type": "null"}]
            field = options[0] if len(options) == 1 else {"anyOf": options}
        properties[name] = {"description": descriptions[name], **_as_stored(field)}
    return generated | {"properties": properties}


def _field_descriptions(record: type[Record]) -> dict[str, str]:
    """The string beneath each field, which Python keeps nowhere but in the source."""
    found = {}
    for each in record.__mro__[: record.__mro__.index(Record)]:
        (definition,) = ast.parse(inspect.getsource(each)).body
        assert isinstance(definition, ast.ClassDef)
        for statements in pairwise(definition.body):
            match statements:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    return found


def _as_stored(schema: Any) -> Any:
    """Spell floats as they are stored, and pairs as draft 7 does."""
    match schema:
        case {"type": "number"}:
            return {"$ref": "#/definitions/number"}
        case {"prefixItems": [item, *_] as items}:
            size = {"minItems": len(items), "maxItems": len(items)}
            return {"type": "array", "items": _as_stored(item), **size}
        case dict():
            return {key: _as_stored(each) for key, each in schema.items()}
        case list():
            return [_as_stored(each) for each in schema]
    return schema
