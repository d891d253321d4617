"""From an expression such as `0.8 * beta(5, 20) + 0.2 * point(0.5)` to its distribution."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from runner.core.errors import SpecError, clip, refusal, suggest
from runner.distributions import continuous, discrete, positive
from runner.distributions.atoms import Atoms
from runner.distributions.base import Distribution
from runner.distributions.beliefs import BELIEFS, from_belief
from runner.distributions.combined import Improper, mix
from runner.distributions.family import Family
from runner.distributions.tabulated import Tabulated
from runner.distributions.truncated import truncate
from runner.language import FUNCTIONS, Binary, Call, Expr, Name, Number, constant, walk
from runner.language.references import referred_to

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        continuous.Beta,
        continuous.StretchedBeta,
        continuous.Uniform,
        continuous.Normal,
        continuous.StudentT,
        continuous.Cauchy,
        positive.HalfNormal,
        positive.LogNormal,
        positive.Gamma,
        positive.InverseGamma,
        positive.Exponential,
        positive.HalfCauchy,
        positive.Weibull,
        discrete.Bernoulli,
        discrete.Binomial,
        discrete.BetaBinomial,
        discrete.Poisson,
        discrete.NegativeBinomial,
        discrete.Hypergeometric,
        discrete.Integers,
    )
}
_BUILDERS = ("point", "truncate", "posterior")
# Every question is answered for each component, so the time grows with their number.
_MAX_COMPONENTS = 100
# Arguments beyond these overflow in the squares and products that densities need.
_LARGEST, _SMALLEST = 1e100, 1e-100


@dataclass(frozen=True)
class Known:
    """What names mean where a distribution is read."""

    named: Mapping[str, Distribution] = field(default_factory=dict)
    posterior: Callable[[str], Distribution] | None = None


def read_distribution(tree: Expr, known: Known) -> Distribution:
    """Build the distribution that an expression with constant arguments names."""
    terms = mixture_terms(tree)
    if len(terms) == 1 and terms[0][1] is tree:
        return _single(tree, known)
    weights = [constant(weight) for weight, _ in terms]
    if min(weights) < 0 or abs(sum(weights) - 1) > 1e-9:
        raise refusal(
            f"A mixture's weights must be 0 or more and sum to 1; these sum to {sum(weights):g}.",
            "Write it as `0.8 * beta(5, 20) + 0.2 * beta(1, 1)`; `1/3` is a weight too.",
        )
    parts = [
        (weight, _single(part, known)) for weight, (_, part) in zip(weights, terms, strict=True)
    ]
    if not all(part.proper for _, part in parts):
        raise refusal("An improper prior can't be part of a mixture.", "Mix proper distributions.")
    if sum(len(part.parts()) for _, part in parts) > _MAX_COMPONENTS:
        cause = f"This mixture is past the limit of {_MAX_COMPONENTS} components."
        raise refusal(cause, "Use fewer, or a `grid`.")
    return mix([(math.log(weight), part) for weight, part in parts if weight > 0])


def is_distribution(tree: Expr) -> bool:
    """Tell whether an expression names a distribution anywhere within it."""
    return any(
        (isinstance(node, Call) and node.function not in FUNCTIONS)
        or (isinstance(node, Name) and node.key in ("flat", "jeffreys"))
        for node in walk(tree)
    )


def mixture_terms(tree: Expr) -> list[tuple[Expr, Expr]]:
    """The weight and the distribution of each term. Anything but a sum or product is one term."""
    if isinstance(tree, Binary) and is_distribution(tree):
        left, right = tree.left, tree.right
        if tree.operator == "+":
            return mixture_terms(left) + mixture_terms(right)
        if tree.operator == "*" and not is_distribution(left):
            left, right = right, left
        if tree.operator in ("*", "/") and not is_distribution(right):
            return [
                (Binary(tree.operator, weight, right, source=right.source), part)
                for weight, part in mixture_terms(left)
            ]
    return [(Number(1.0), tree)]


def bind(call: Call, names: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Expr]:
    """A call's arguments by name, whether they were given by position or by name."""
    forms = [
        ", ".join(names),
        *(form.replace(",", "=,") + "=" for form in BELIEFS.get(call.function, ())),
    ]
    usage = "Write " + " or ".join(f"`{call.function}({form})`" for form in forms) + "."
    if len(call.arguments) > len(names):
        raise refusal(f"`{clip(call.source)}` has too many arguments.", usage)
    bound = dict(zip(names, call.arguments, strict=False))
    for name, value in call.keywords:
        if name not in names or name in bound:
            fault = "is given twice" if name in bound else "is not an argument of this distribution"
            raise refusal(f"`{clip(name)}` {fault} in `{clip(call.source)}`.", usage)
        bound[name] = value
    if missing := [name for name in names if name not in bound and name not in optional]:
        raise refusal(f"`{clip(call.source)}` lacks `{missing[0]}`.", usage)
    return bound


def unknown_distribution(tree: Expr, also: Sequence[str] = ()) -> SpecError:
    """Return the refusal of an expression that names no distribution, with a suggestion."""
    if isinstance(tree, Name) and tree.key in FAMILIES:
        arguments = ", ".join(FAMILIES[tree.key].argument_names)
        return refusal(f"`{tree.key}` needs its arguments.", f"Write `{tree.key}({arguments})`.")
    if isinstance(tree, Call | Name):
        word = tree.function if isinstance(tree, Call) else tree.key
        mend = suggest(word, [*FAMILIES, *_BUILDERS, "flat", *also])
        return refusal(f"There is no distribution `{clip(word)}` to use here.", mend)
    return refusal(
        f"`{clip(tree.source)}` is not a distribution.",
        "Write one such as `beta(2, 8)`, or `point(0.5)` for a value that is certain.",
    )


def _single(tree: Expr, known: Known) -> Distribution:
    match tree:
        case Name("flat"):
            return Improper()
        case Name(key) if key in known.named:
            return known.named[key]
        case Call("point"):
            return Atoms(constant(bind(tree, ["value"])["value"]))
        case Call("posterior") if known.posterior:
            return known.posterior(referred_to(tree))
        case Call("truncate"):
            return _truncated(tree, known)
        case Call(name) if name in FAMILIES:
            return _family(tree)
    raise unknown_distribution(tree, list(known.named))


def _truncated(call: Call, known: Known) -> Distribution:
    given = bind(call, ["distribution", "low", "high"], optional=["low", "high"])
    low = constant(given["low"]) if "low" in given else -math.inf
    high = constant(given["high"]) if "high" in given else math.inf
    if low >= high:
        raise refusal("`truncate` needs `low` below `high`.", "Swap or change the bounds.")
    cut = truncate(read_distribution(given["distribution"], known), low, high)
    if cut.proper or math.isinf(cut.high - cut.low):
        return cut
    if cut.low >= cut.high:
        raise refusal("These bounds leave no range of values for the prior.", "Widen them.")
    # Between finite bounds, an improper density has a finite total after all.
    if isinstance(cut, Improper) and not cut.power:
        return continuous.Uniform(cut.low, cut.high)
    return Tabulated.of(cut.log_density, cut.low, cut.high, cut.landmarks())


def _family(call: Call) -> Family:
    family = FAMILIES[call.function]
    named = {name for name, _ in call.keywords}
    beliefs = [set(form.split(", ")) for form in BELIEFS.get(call.function, ())]
    if named in beliefs and not call.arguments:
        made = from_belief(call.function, {name: constant(tree) for name, tree in call.keywords})
    else:
        given = bind(call, family.argument_names)
        made = family(*(constant(given[name]) for name in family.argument_names))
    for rule in made.rules():
        if not rule.holds:
            usage = f"{family.name}({', '.join(family.argument_names)})"
            raise refusal(
                f"In `{clip(call.source)}`, {rule.words}.", f"Check it against `{usage}`."
            )
    if any(each and not _SMALLEST <= abs(each) <= _LARGEST for each in made.arguments):
        raise refusal(
            f"`{clip(call.source)}` is past the limits of 1e-100 and 1e100 on an argument.",
            "Use other units, or `point` for a value that is certain.",
        )
    return made
