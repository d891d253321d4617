"""A plan as the spec states it: priors, sizes, truths and power."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import Problems, clip, listing, located, suggest
from runner.core.model import Model
from runner.core.parameter import Element
from runner.data import Totals
from runner.distributions import Atoms, Distribution, Known, read_distribution
from runner.distributions.reading import is_distribution
from runner.kinds import Context
from runner.kinds.grouped import Grouped
from runner.kinds.priors import PriorSpec
from runner.kinds.proportion import Proportion
from runner.language import quoted
from runner.spec import Node
from runner.spec.ranges import read_range

# Every size is enumerated and stored, and a curve needs far fewer than this.
MAX_SIZES = 10_000
# This is beyond any real study, and keeps the rounding of log probabilities small.
MAX_TRIALS = 1_000_000_000
# Each truth is a curve in the report, and more than this could not be read.
MAX_TRUTHS = 100


@dataclass(frozen=True)
class Truth:
    """What `p` is assumed really to be: a value, or a distribution to average over."""

    # One for each arm.
    arms: tuple[Distribution, ...]
    written: str | dict[str, str]


@dataclass(frozen=True)
class PlanDesign:
    """A plan's settings. `sizes` has the numbers of trials in each group, in rising order."""

    # Empty for one group.
    labels: list[str]
    # By label, or one under None for all.
    priors: Mapping[str | None, PriorSpec[Distribution]]
    sizes: Array
    truths: Mapping[str, Truth]
    power: float

    @property
    def parameters(self) -> list[str]:
        """The name of each arm's proportion: `p` alone, or such as `p[A]` and `p[B]`."""
        return [Element("p", label) for label in self.labels] or ["p"]

    def prior(self, arm: int) -> Distribution:
        """Return the prior that the analysis will use for the arm with this index."""
        return (self.priors.get(None) or self.priors[self.labels[arm]]).value

    def model(self, size: float, successes: Sequence[float]) -> Model:
        """Return the `proportion` model of one outcome, given each arm's successes."""
        if not self.labels:
            return Proportion(self.priors[None], {"successes": successes[0], "trials": size})
        sums = {"successes": np.array(successes, dtype=float), "trials": np.full(2, float(size))}
        return Grouped(Proportion, Totals(self.labels, np.ones(2), sums), self.priors)


def read_design(settings: Node, context: Context) -> PlanDesign:
    """Read a plan's settings, and raise all their problems together."""
    labels, problems = _labels(settings.get("groups")), Problems()
    priors, truths, sizes, power = {}, {}, np.empty(0), 0.8
    node = settings.get("prior")
    with problems.collecting():
        for label, each in _by_group(node, labels) if node and node.is_mapping else [(None, node)]:
            with problems.collecting():
                priors[label] = Proportion.read_prior(each, context)
    with problems.collecting():
        sizes = _sizes(settings["trials"])
    if (count := len(settings["truths"].value)) > MAX_TRUTHS:
        cause = f"`truths` has {count:,} scenarios, past the limit of {MAX_TRUTHS}."
        raise settings.key("truths").refusal(cause, "List fewer, or average over a distribution.")
    for name, each in settings["truths"].items():
        with problems.collecting():
            truths[name] = _truth(each, labels, context)
    if "power" in settings:
        with problems.collecting():
            power = settings["power"].probability("`power`")
    problems.raise_any()
    return PlanDesign(labels, priors, sizes, truths, power)


def _labels(node: Node | None) -> list[str]:
    labels = [each.text for each in node.each()] if node else []
    if node and not len(labels) == len(set(labels)) == 2:
        raise node.refusal(
            "A plan is for one group, or for two with different labels.",
            "Name two, as in `groups: [A, B]`; or leave `groups` out, and use `p`.",
        )
    return labels


def _by_group(node: Node, labels: list[str]) -> list[tuple[str | None, Node | None]]:
    if not labels:
        raise node.refusal(
            f"`{clip(node.written())}` is a mapping of groups, but the plan has no `groups`.",
            f"Write one value, or add `groups: [{clip(', '.join(node.value))}]`.",
        )
    for label in node.value:
        if label not in labels:
            cause = f"There is no group `{clip(label)}`."
            raise node.key(label).refusal(cause, suggest(label, labels))
    if missing := [label for label in labels if label not in node]:
        raise node.refusal(
            f"There is no value for {listing(missing)}.", "Give a value for both groups."
        )
    return [(label, node[label]) for label in labels]


def _sizes(node: Node) -> Array:
    listed = read_range(node) if node.is_mapping or node.is_list else None
    if listed and listed.size > MAX_SIZES:
        raise node.refusal(
            f"`trials` has {listed.size:,} sizes, past the limit of {MAX_SIZES:,}.",
            "Use a larger `step`.",
        )
    ends = [node["from"], node["to"]] if node.is_mapping else node.each()
    sizes = np.unique([each.count("A size in `trials`") for each in ends])
    if sizes[-1] > MAX_TRIALS:
        raise node.refusal(
            f"`trials` reaches {sizes[-1]:,}, past the limit of {MAX_TRIALS:,} for a plan.",
            "Use smaller sizes.",
        )
    if listed and node.is_mapping:
        sizes = listed.values()
        if (broken := sizes[sizes != np.round(sizes)]).size:
            raise node.refusal(
                f"Each size in `trials` must be a whole number, and {broken[0]:g} is not.",
                "Give a whole `step`, or list the sizes.",
            )
    return sizes.astype(np.int64)


def _truth(node: Node, labels: list[str], context: Context) -> Truth:
    if node.is_mapping:
        _by_group(node, labels)
        arms = tuple(_arm_truth(node[label], context) for label in labels)
        return Truth(arms, {label: node[label].text.strip() for label in labels})
    truth, written = _arm_truth(node, context), node.text.strip()
    if labels and truth.low < truth.high:
        each = ", ".join(f'{quoted(label)}: "{written}"' for label in labels)
        raise node.refusal(
            f"`{clip(written)}` does not say whether the two groups share one value.",
            "Give each group its own distribution, to be drawn independently: "
            f"`{{{clip(each, 200)}}}`.",
        )
    return Truth((truth,) * (len(labels) or 1), dict.fromkeys(labels, written) or written)


def _arm_truth(node: Node, context: Context) -> Distribution:
    if not is_distribution(tree := node.expression()):
        return Atoms(node.probability("A truth"))
    with located(node.position):
        truth = read_distribution(tree, Known({}, lambda id: context.posterior(id, "proportion")))
    if truth.low < 0 or truth.high > 1:
        raise node.refusal(
            f"The truth `{clip(node.text)}` has mass outside [0, 1], the range of `p`.",
            f"Write `truncate({clip(node.text)}, low=0, high=1)`, or use a `beta`.",
        )
    return truth
