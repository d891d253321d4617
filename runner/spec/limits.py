"""The limits on a spec's size, checked before anything is built from it."""

from typing import Any

import yaml

from runner.core.errors import Position, Problem, Problems, SpecError, refusal
from runner.spec.nodes import Source

# A spec of this size, or of MAX_NODES values, is read in seconds. Longer data belong in a file.
MAX_BYTES = 10_000_000
# Real specs nest under ten deep, and this keeps far from Python's limit on recursion.
MAX_NESTING = 50
# Nodes are counted with aliases expanded, since a few lines of aliases can stand for billions.
MAX_NODES = 1_000_000
# Nobody reads more problems than this at once.
MAX_PROBLEMS = 100
# Up to this length, a number or a label that an alias repeats counts as a node and not as text.
_SHORT_TEXT = 32
_STARTS = (yaml.SequenceStartEvent, yaml.MappingStartEvent)
_ENDS = (yaml.SequenceEndEvent, yaml.MappingEndEvent)
_USE_A_FILE = "Put long data in a file, and name it under `data: {file: ...}`."


def check_size(size: int, position: Position | None) -> None:
    """Refuse a spec of too many bytes."""
    if size > MAX_BYTES:
        raise refusal("The spec is past the size limit of 10 MB.", _USE_A_FILE, position)


def check_extent(text: str, source: Source) -> None:
    """Measure the document with its aliases expanded, which is far quicker than building it."""
    nodes = letters = deepest = 0
    # For each collection that has not ended: its anchor, and the three measures before it.
    around: list[tuple[str | None, int, int, int]] = []
    # The nodes, letters and height that each anchor stands for.
    anchors: dict[str, tuple[int, int, int]] = {}
    event: Any
    try:
        for event in iter(yaml.CSafeLoader(text).get_event, None):
            kind, height = type(event), 1
            if kind is yaml.ScalarEvent:
                own = len(event.value) if len(event.value) > _SHORT_TEXT else 0
                nodes, letters = nodes + 1, letters + own
                if event.anchor:
                    anchors[event.anchor] = 1, own, 1
            elif kind in _STARTS:
                around.append((event.anchor, nodes, letters, deepest))
                nodes, deepest, height = nodes + 1, 0, 0
            elif kind in _ENDS:
                anchor, nodes_before, letters_before, deepest_before = around.pop()
                if anchor:
                    height = deepest - len(around)
                    anchors[anchor] = nodes - nodes_before, letters - letters_before, height
                if deepest_before > deepest:
                    deepest = deepest_before
                continue
            elif kind is yaml.AliasEvent and event.anchor in anchors:
                size, own, height = anchors[event.anchor]
                nodes, letters = nodes + size, letters + own
            if len(around) + height > deepest:
                deepest = len(around) + height
            if nodes > MAX_NODES or letters > MAX_BYTES or deepest > MAX_NESTING:
                mark = event.start_mark
                raise _past_a_limit(nodes, letters, source.position(mark.line, mark.column))
    except yaml.YAMLError as error:
        # The parser looks ahead along a line, so it may meet its own, larger, limit first. Its
        # other errors are explained when the document is built.
        if isinstance(error, yaml.MarkedYAMLError) and "nesting depth" in str(error.problem):
            line = error.problem_mark.line if error.problem_mark else 0
            raise _past_a_limit(0, 0, source.position(line, 0)) from None


def _past_a_limit(nodes: int, letters: int, position: Position) -> SpecError:
    if nodes > MAX_NODES:
        cause = f"The spec is past the limit of {MAX_NODES:,} nodes, counted after aliases."
        return refusal(cause, _USE_A_FILE, position)
    if letters > MAX_BYTES:
        cause = "With its aliases written out, the spec is past the size limit of 10 MB."
        return refusal(cause, "Repeat less of its long text.", position)
    cause = f"The spec is past the limit of {MAX_NESTING} levels of nesting."
    return refusal(cause, "Check its brackets and indentation.", position)


def stop_at_many(problems: Problems) -> None:
    """Raise the problems so far once there are too many, since each mend takes work to find."""
    if len(problems.found) > MAX_PROBLEMS:
        enough = Problem(
            f"Reading stops here, at the limit of {MAX_PROBLEMS} problems.",
            "Correct the problems listed, and run again.",
            problems.found[MAX_PROBLEMS].position,
        )
        raise SpecError(*problems.found[:MAX_PROBLEMS], enough)
