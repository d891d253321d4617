"""What differs between two results, beyond what their stated errors allow."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from msgspec import inspect

from runner.results.analysis import StudyResult
from runner.results.record import options_of, type_of

# An error of 0 promises this relative precision.
RELATIVE = 1e-9
# An exact summary may never move by more than this share of its sd, which a reader could see.
# It binds where the mean is so large that a relative 1e-9 of it is many sds.
SHARE_OF_SD = 1e-3
# Near the least double, relative precision is lost.
_UNDERFLOW = 1e-300

# Wording that repeats numbers, counts of a sampler's effort, and descriptions of parameters.
_PASSED_OVER = frozenset(
    {"curves", "raw", "methods", "relative_changes", "provenance", "notes", "distribution", "error"}
    | {"draws", "simulations", "acceptance_rate", "effective_draws"}
    | {"would_fail", "quantities", "dimensions", "elements"}
)
# The optional fields that come and go with the spec or the data. Any other that only one side has
# may be the work of another release, so it is no difference.
_ASKED_FOR = frozenset(
    {"text", "why", "filled", "better", "pooling", "contrast", "axes", "name", "unit"}
    | {"prior", "derived", "likelihood", "hypotheses", "model", "observed", "plan"}
    | {"data", "reading", "success", "minus", "paired", "groups", "grid"}
    | {"advice", "control", "split", "comparisons", "for_each", "each", "missed_by"}
    | {"ranking", "comparison", "predictions", "history", "cross_checks", "variants"}
)
# What the author wrote. Of other text, single words are compared, and Posterity's sentences not.
_PROSE = frozenset({"title", "text", "why", "name", "unit", "at", "contrast"})
_FORMULAS = frozenset({"question", "condition", "written", "label", "of", "against"})
# Fields whose error is stated under the name of another.
_BOUNDED_WITH = {"median": "eti", "hypotheses": "total"}
# What tells the items of a list apart.
_IDENTITIES = ("label", "condition", "at")


class Absent(Enum):
    """Stands for a value that one side lacks, which is not the same as a null."""

    ABSENT = "absent"


ABSENT = Absent.ABSENT


@dataclass(frozen=True)
class Difference:
    """One stored value that differs, with its place in the document."""

    # Keys from the top of the document. A list's item goes by its label, or else its number.
    path: tuple[str, ...]
    old: Any
    new: Any

    @property
    def analysis(self) -> str | None:
        """The id of the analysis that it is in, if it is in one."""
        return self.path[1] if self.path[0] == "analyses" and self.path[1:] else None


@dataclass(frozen=True)
class Comparison:
    """All that differs between two results, and the changes of input that may explain it."""

    differences: list[Difference]
    # What the provenance says has changed, such as "survey.csv changed".
    causes: list[str]
    # The two documents, from which their headline estimates are worded.
    documents: tuple[Mapping[str, Any], ...] = ()
    # What is wrong with the committed files as a whole, in sentences.
    faults: tuple[str, ...] = ()

    @property
    def is_empty(self) -> bool:
        """Whether nothing differs."""
        return not (self.differences or self.faults)

    @property
    def conclusions_differ(self) -> bool:
        """Whether a gate's outcome changed, a new gate fails, or there is nothing to compare."""
        if not self.documents:
            return True
        before, after = (dict(_outcomes(each["analyses"], ())) for each in self.documents)
        return any(before.get(gate, True) != passed for gate, passed in after.items())


def _outcomes(analyses: Any, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Whether each gate passed, by its analysis, any label of `for_each`, and its condition."""
    for id, analysis in analyses.items() if isinstance(analyses, dict) else ():
        match analysis:
            case {"expectations": list(gates)}:
                for gate in (gate for gate in gates if isinstance(gate, dict)):
                    condition = str(_as_meant(gate.get("condition"), "condition"))
                    yield (*above, id, condition), gate.get("passed")
                yield from _outcomes(analysis.get("each"), (*above, id))


@dataclass(frozen=True)
class Tolerance:
    """How far a number may move before the move counts as a difference."""

    # The sum of the two stated errors, since each result may be off by its own.
    error: float = 0.0
    # The posterior sd, if the number belongs to a summary.
    sd: float = math.inf
    # A value that may as well be 0, such as a log, is judged as if it were at least this large.
    least_size: float = 0.0

    def allows(self, old: float, new: float) -> bool:
        """Return whether the two agree."""
        if not (math.isfinite(old) and math.isfinite(new)):
            return old == new
        relative = RELATIVE * max(abs(old), abs(new), self.least_size)
        # However small the sd, a double has only so many digits.
        cap = max(SHARE_OF_SD * self.sd, 4 * math.ulp(old))
        return abs(new - old) <= self.error + min(relative, cap) + _UNDERFLOW


def tolerance_of(old: Mapping[str, Any], new: Mapping[str, Any]) -> Tolerance:
    """Return the tolerance for a summary, an answer or anything else that has an `error`."""
    error = sum(_numbers(old.get("error"), new.get("error")))
    sds = _numbers(old.get("sd"), new.get("sd"))
    if not sds or not isinstance(new.get("eti"), list):
        return Tolerance(error, least_size=float(new.get("type") == "log_bayes_factor"))
    ends = _numbers(*new["eti"])
    # The centre of a posterior that is symmetric about 0 is rounding error alone.
    about_zero = len(ends) == 2 and ends[0] < 0 < ends[1]
    return Tolerance(error, min(sds), 1e-3 * min(sds) * about_zero)


def compare(old: Mapping[str, Any], new: Mapping[str, Any]) -> Comparison:
    """Compare two stored documents, which different releases may have written."""
    top = _Place((), "", type_of(StudyResult), Tolerance())
    differences = list(_of_mappings(old, new, top))
    return Comparison(differences, list(_causes(old["provenance"], new["provenance"])), (old, new))


def _causes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    if old["spec_sha256"] != new["spec_sha256"]:
        yield "the spec changed"
    before, after = old["data_sha256"], new["data_sha256"]
    for name in before | after:
        if name not in before or name not in after:
            yield f"{name} is {'now' if name in after else 'no longer'} read"
        elif before[name] != after[name]:
            yield f"{name} changed"
    if old["seed"] != new["seed"]:
        yield f"the seed went from {old['seed']} to {new['seed']}"
    for name, version in new["versions"].items():
        if old["versions"].get(name, version) != version:
            yield f"{name} went from {old['versions'][name]} to {version}"


@dataclass(frozen=True)
class _Place:
    path: tuple[str, ...]
    # The field that holds the value, or nothing where a user's name does.
    field: str
    # The type expected here. It tells a field called `error` or `curves` from an answer called so.
    expected: inspect.Type
    tolerance: Tolerance

    def within(self, step: str, field: str, expected: inspect.Type, tolerance: Tolerance) -> _Place:
        return _Place((*self.path, step), field, expected, tolerance)

    def expects[T: inspect.Type](self, wanted: type[T]) -> T | None:
        """The expected type, or the member of an expected union, that is of this class."""
        return next((each for each in options_of(self.expected) if isinstance(each, wanted)), None)


def _differences(old: Any, new: Any, place: _Place) -> Iterator[Difference]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        if place.field == "checks":
            # What a check can say depends on how far its draws reach, so noise can reshape it.
            alike = [key for key in old if key in new and _shape(old[key]) == _shape(new[key])]
            old, new = ({key: _untitled(side[key]) for key in alike} for side in (old, new))
        elif place.field == "columns":
            # Releases differ in the roles under which they list the columns that a model reads.
            old, new = ({k: side[k] for k in old if k in new} for side in (old, new))
        yield from _of_mappings(old, new, place)
    elif isinstance(old, list) and isinstance(new, list) and _holds_mappings([*old, *new]):
        before, after = _by_identity(old), _by_identity(new)
        listed = place.expects(inspect.CollectionType)
        expected = listed.item_type if listed else inspect.AnyType()
        for key, (name, _) in (before | after).items():
            inner = place.within(name, "", expected, place.tolerance)
            was, now = (side[key][1] if key in side else ABSENT for side in (before, after))
            yield from _differences(was, now, inner)
    elif not _alike(old, new, place):
        yield Difference(place.path, old, new)


def _untitled(check: Any) -> Any:
    """Unlike an analysis's title, a check's is Posterity's wording and not the author's."""
    return check | {"title": ""} if isinstance(check, dict) else check


def _of_mappings(
    old: Mapping[str, Any], new: Mapping[str, Any], place: _Place
) -> Iterator[Difference]:
    by_name, record = place.expects(inspect.DictType), place.expects(inspect.StructType)
    fields = {field.name: field for field in record.fields} if record else {}
    shared = tolerance_of(old, new) if record and "error" in new else place.tolerance
    for key in {**old, **new}:
        if old.get(key, ABSENT) == new.get(key, ABSENT):
            continue
        if by_name:
            inner = place.within(key, "", by_name.value_type, shared)
        elif not _is_compared(fields.get(key), key in old and key in new):
            continue
        else:
            tolerance = replace(shared, error=_error_of(key, old, new, shared, place))
            if key == "level":
                tolerance = Tolerance()
            if key.startswith("log_"):
                tolerance = replace(tolerance, least_size=1.0)
            inner = place.within(key, key, fields[key].type, tolerance)
        yield from _differences(old.get(key, ABSENT), new.get(key, ABSENT), inner)


def _error_of(
    field: str, old: Mapping[str, Any], new: Mapping[str, Any], shared: Tolerance, place: _Place
) -> float:
    """A field's own stated error, or else that of the numbers beside it."""
    name = _BOUNDED_WITH.get(field, field) + "_error"
    if name in old and name in new:
        return sum(errors) if (errors := _numbers(old[name], new[name])) else shared.error
    if field in ("joint", "likelihood") and (priors := _numbers(new.get("prior"))):
        # A hypothesis is handed `total_error`, which bounds its prior times its likelihood.
        weight = 1 if field == "joint" else max(priors[0], _UNDERFLOW)
        return max(shared.error, place.tolerance.error / weight)
    return shared.error


def _is_compared(field: inspect.Field | None, on_both_sides: bool) -> bool:
    """A field that this release does not know is a later one's."""
    if field is None or _is_passed_over(field.name):
        return False
    return on_both_sides or field.required or field.name in _ASKED_FOR


def _is_passed_over(field: str) -> bool:
    return field in _PASSED_OVER or field.endswith("_error")


def _alike(old: Any, new: Any, place: _Place) -> bool:
    if _is_number(old) and _is_number(new):
        return place.tolerance.allows(old, new)
    if place.field in _PROSE or place.field in _FORMULAS:
        return bool(_as_meant(old, place.field) == _as_meant(new, place.field))
    if _is_wording(old) and _is_wording(new):
        return True
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return all(_alike(*pair, place) for pair in zip(old, new, strict=True))
    return bool(old == new)


def _as_meant(value: Any, field: str) -> Any:
    if not isinstance(value, str):
        return value
    return "".join(value.split()) if field in _FORMULAS else value.replace("\r\n", "\n")


def _is_wording(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_wording, value))
    return isinstance(value, str) and not value.lstrip("-").isidentifier()


def _shape(value: Any) -> Any:
    """A value less its numbers, its errors and its sentences."""
    if _is_number(value) or _is_wording(value):
        return ""
    if isinstance(value, dict):
        return {key: _shape(each) for key, each in value.items() if not _is_passed_over(key)}
    return [_shape(each) for each in value] if isinstance(value, list) else value


def _holds_mappings(items: list[Any]) -> bool:
    return any(
        isinstance(item, dict) or (isinstance(item, list) and _holds_mappings(item))
        for item in items
    )


def _by_identity(items: list[Any]) -> dict[tuple[str, int], tuple[str, Any]]:
    """Each item with what to call it, under a key that the same item has in the other list."""
    found, seen = {}, Counter[str]()
    for number, item in enumerate(items, 1):
        names = (item[key] for key in _IDENTITIES if isinstance(item, dict) and key in item)
        name = str(next(names, number))
        bare = "".join(name.split())
        seen[bare] += 1
        found[bare, seen[bare]] = name, item
    return found


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _numbers(*values: Any) -> list[float]:
    return [float(value) for value in values if _is_number(value)]
