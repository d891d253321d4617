"""Natural ways to write a prior that are not the spec's, each refused with its right spelling."""

from collections.abc import Collection

from runner.core.errors import clip
from runner.spec.nodes import Node

# These priors are one word, which may also be the id of an analysis.
_NAMED_PRIORS = ("flat", "jeffreys", "bootstrap")


def check_prior(prior: Node, ids: Collection[str]) -> None:
    """Refuse a `prior` that is one of the other analyses' `ids`, or a table of probabilities."""
    if prior.text in ids and prior.text not in _NAMED_PRIORS:
        raise prior.refusal(
            f"`{clip(prior.text)}` is an analysis, and not a distribution.",
            f"To start from its posterior, write `prior: posterior({clip(prior.text)})`.",
        )
    entries = list(prior.items()) if prior.is_mapping else []
    if entries and all(_is_number(key) and _is_number(each.text) for key, each in entries):
        mixture = " + ".join(f"{each.text} * point({key})" for key, each in entries)
        raise prior.refusal(
            "A prior on a list of values is written as a mixture, and not as a mapping.",
            f"Write `prior: {clip(mixture, 1000)}`.",
        )


def _is_number(text: str) -> bool:
    """Say whether text is a decimal, a percentage or a fraction."""
    return bool(text) and not text.strip("0123456789.-/%")
