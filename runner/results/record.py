"""The base of every type in the results, and the way to and from stored JSON values.

In memory every number is a float, which may be NaN or infinite. Strict JSON has neither, so NaN is
stored as null and the infinities as "inf" and "-inf". A field that holds its default is not stored.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import msgspec
from msgspec import inspect

type Interval = tuple[float, float]

_NO_DEFAULT = object()
_PLAIN = frozenset({str, int, bool, type(None)})
_SPELT = {None: math.nan, "inf": math.inf, "-inf": -math.inf}


class Record(msgspec.Struct, kw_only=True):
    """A part of the results. The string beneath each field describes it in the JSON schema."""

    # Fields that are stored before and after the others, for whoever reads the file.
    stored_first: ClassVar[tuple[str, ...]] = ()
    stored_last: ClassVar[tuple[str, ...]] = ()
    # Fields that are stored even at their defaults, which are only for results that lack them.
    always_stored: ClassVar[tuple[str, ...]] = ()


def to_stored(value: Any) -> Any:
    """Return strict JSON values for a record, or for any containers of records and numbers.

    NumPy's arrays and scalars become lists and numbers, and subclasses of `str` plain strings.
    """
    if type(value) in _PLAIN:
        return value
    if isinstance(value, float):
        if math.isfinite(value):
            # Adding zero turns -0.0 into 0.0.
            return float(value) + 0.0
        return None if math.isnan(value) else str(value)
    if isinstance(value, Record):
        return {
            name: each
            for name, default in _defaults(type(value))
            if (held := getattr(value, name)) is not default
            and ((each := to_stored(held)) != default or default is None)
        }
    if isinstance(value, list | tuple):
        # Figures are long lists of numbers, which this spares a call each.
        return [x + 0.0 if type(x) is float and math.isfinite(x) else to_stored(x) for x in value]
    if isinstance(value, str):
        return str(value)
    if isinstance(value, dict | Mapping):
        return {str(key): to_stored(each) for key, each in value.items()}
    return to_stored(value.tolist()) if hasattr(value, "tolist") else value


def from_stored[R: Record](stored: Mapping[str, Any], record: type[R]) -> R:
    """Return the record that these JSON values store, passing over keys that it does not know.

    Raises `msgspec.ValidationError`, which names the place, if the values do not fit the type.
    """
    return msgspec.convert(_with_floats(stored, type_of(record)), record)


def as_record[R: Record](values: Mapping[str, Any], record: type[R]) -> R:
    """Return the record with these fields, which may hold NumPy's numbers and nested mappings."""
    return from_stored(to_stored(values), record)


def filled_fields(record: Record) -> dict[str, Any]:
    """Return a record's fields by name, less those that hold their defaults."""
    held = ((name, getattr(record, name), default) for name, default in _defaults(type(record)))
    return {name: value for name, value, default in held if value != default}


@cache
def _defaults(record: type[Record]) -> list[tuple[str, Any]]:
    """Each field with its default, in the order to store them."""
    defaults = dict.fromkeys(record.stored_first, _NO_DEFAULT)
    for field in msgspec.structs.fields(record):
        if field.required or field.name in record.always_stored:
            defaults[field.name] = _NO_DEFAULT
        elif field.default_factory is msgspec.NODEFAULT:
            defaults[field.name] = field.default
        else:
            defaults[field.name] = field.default_factory()
    defaults |= {name: defaults.pop(name) for name in record.stored_last}
    return list(defaults.items())


@cache
def type_of(record: type[Record]) -> inspect.Type:
    """Return the tree of a record's types, to walk beside its stored values."""
    return inspect.type_info(record)


def options_of(expected: inspect.Type) -> tuple[inspect.Type, ...]:
    """Return the members of a union, or else the one type."""
    return expected.types if isinstance(expected, inspect.UnionType) else (expected,)


def _with_floats(value: Any, expected: inspect.Type) -> Any:
    """Turn null, "inf" and "-inf" into floats wherever the type expects a number and not text."""
    if not (value is None or isinstance(value, (dict, list)) or value in ("inf", "-inf")):
        return value
    for option in options_of(expected):
        match option, value:
            case inspect.StructType(fields=fields), dict():
                return {
                    field.name: _with_floats(value[field.name], field.type)
                    for field in fields
                    if field.name in value
                }
            case inspect.StrType(), str():
                break
            case inspect.FloatType(), None | "inf" | "-inf":
                return _SPELT[value]
            case inspect.DictType(value_type=inner), dict():
                return {key: _with_floats(each, inner) for key, each in value.items()}
            case inspect.CollectionType(item_type=inner) | inspect.TupleType(
                item_types=(inner, *_)
            ), list():
                return [x if type(x) is float else _with_floats(x, inner) for x in value]
    return value
