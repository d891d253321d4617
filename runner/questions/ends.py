"""Mass too close to 0 or 1 for a double to place, as under a prior such as gamma(0.001, 0.001).

A beta or a gamma is then asked about on the logit or the log scale. What that does not settle is
counted as an error, or refused.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy import special

from runner.core.arrays import Values
from runner.core.errors import clip, refusal
from runner.core.posterior import Factorised, Joint, Posterior, WeightedPoints, unconditional
from runner.distributions import Distribution
from runner.distributions.continuous import Beta
from runner.distributions.family import Family
from runner.distributions.positive import Gamma
from runner.distributions.unconstrained import Unconstrained
from runner.language import (
    Binary,
    Call,
    Compare,
    Expr,
    Name,
    Number,
    compared_names,
    evaluate,
    is_condition,
    names_in,
    rewrite,
    walk,
)
from runner.posteriors import FactorisedPosterior
from runner.posteriors.sampling import even_draws

# Less mass than this beside an end is below the error of any answer.
_NEGLIGIBLE = 1e-10
# The most that may be lost to a probability or a moment; and to a quantile, which feels it less.
MAX_LOST, _MAX_LOST_TO_QUANTILE = 1e-3, 1e-2
# Zones are probed in pairs, so only the heaviest few are tried.
_MAX_PROBED = 12


class Zone(NamedTuple):
    """An interval beside an end, within which a parameter's values can't be told apart."""

    name: str
    # The end itself, and the other edge.
    ends: tuple[float, float]
    mass: float


class Doubt(NamedTuple):
    """What rounding beside 0 or 1 does to an expression's value."""

    # The probability that the expression's value is lost.
    chance: float = 0.0
    # How far rounding moves it where it is not.
    grain: float = 0.0


@np.errstate(all="ignore")
def zones_of(name: str, marginal: Distribution) -> list[Zone]:
    """Return the zones beside 0 and 1 in which a marginal has mass that matters."""
    if not marginal.has_density or marginal.low < 0:
        return []
    # Numerical methods stop further from an end than a closed form does.
    near_zero, near_one = (1e-300, 1e-15) if isinstance(marginal, Family) else (1e-99, 2e-11)
    zones = []
    for end, inner, upper in ((0.0, near_zero, False), (1.0, 1 - near_one, True)):
        if not upper or marginal.high <= 1:
            mass = marginal.tail(inner, upper) - np.exp(marginal.log_mass(end))
            zones.append(Zone(name, (end, inner), float(mass)))
    return [zone for zone in zones if zone.mass > _NEGLIGIBLE]


def unconstrained_arms(arms: Sequence[Distribution]) -> list[Unconstrained] | None:
    """Return the groups' logits or logs, if that is both needed and possible."""
    plain = [arm for arm in arms if isinstance(arm, Beta | Gamma)]
    if len(plain) < len(arms) or not any(zones_of("", arm) for arm in plain):
        return None
    return [Unconstrained(arm) for arm in plain]


def restated(form: Joint, tree: Expr) -> tuple[Posterior, Expr] | None:
    """The same question of the logits or logs of independent parameters, if it gains by that."""
    names = names_in(tree)
    if isinstance(form, WeightedPoints) or {(k.name, k.parents) for k in form.conditionals} != {
        (name, ()) for name in names
    }:
        return None
    plain = {conditional.name: conditional.given({}) for conditional in form.conditionals}
    if not (arms := unconstrained_arms(list(plain.values()))):
        return None
    bounded = {name: isinstance(each, Beta) for name, each in plain.items()}
    if (changed := _in_logs(tree, bounded)) == tree:
        return None

    def derive(values: Values) -> Values:
        found = {}
        for name in names:
            t = values[_coordinate(name).key]
            found[f"log {name}"] = special.log_expit(t) if bounded[name] else t
            found[name] = np.exp(np.minimum(found[f"log {name}"], 700))
        return found

    own = {_coordinate(name).key: arm for name, arm in zip(plain, arms, strict=True)}
    factorised = Factorised(tuple(unconditional(*each) for each in own.items()), derive)
    return FactorisedPosterior(names, factorised, plain | own), changed


def _coordinate(name: str) -> Name:
    return Name(f"unconstrained {name}")


def _in_logs(tree: Expr, bounded: Mapping[str, bool]) -> Expr:
    def log_of(node: Expr) -> Expr | None:
        match node:
            case Name(key):
                return Name(f"log {key}") if bounded[key] else _coordinate(key)
            case Binary("/" | "*" as operator, left, right):
                first, second = log_of(left), log_of(right)
                return first and second and Binary("-" if operator == "/" else "+", first, second)
        return None

    def change(node: Expr) -> Expr | None:
        if isinstance(node, Compare) and (pair := compared_names(node)):
            alike = bounded[pair[0]] == bounded[pair[1]]
            return Compare(node.operator, *map(_coordinate, pair)) if alike else None
        match node:
            case Compare(operator, Binary("/") as ratio, Number(value)) if value > 0:
                return (log := log_of(ratio)) and Compare(operator, log, Number(math.log(value)))
            case Call("logit", (Name(key),)) if bounded[key]:
                return _coordinate(key)
            case Call("log", (inner,)):
                return log_of(inner)
            case Call("log10", (inner,)):
                return (log := log_of(inner)) and Binary("/", log, Number(math.log(10)))
        return None

    return rewrite(tree, change)


def is_plain(tree: Expr) -> bool:
    """Whether it asks only where single parameters lie, which their own tails say."""
    parts = [node for node in walk(tree) if isinstance(node, Compare)]
    if not is_condition(tree):
        return isinstance(tree, Name)
    return all(
        len(names_in(part)) == 1 and Name(names_in(part)[0]) in (part.left, part.right)
        for part in parts
    )


@np.errstate(all="ignore")
def doubt_of(tree: Expr, form: Joint, zones: Sequence[Zone]) -> Doubt:
    """Measure what rounding does to an expression, across each zone and each pair of zones."""
    typical = even_draws(form, names_in(tree), 256)
    values = np.asarray(evaluate(tree, typical), dtype=float)
    finite = values[np.isfinite(values)]
    spread = float(np.ptp(np.quantile(finite, [0.05, 0.95]))) if finite.size else 0.0
    zones = sorted(zones, key=lambda zone: -zone.mass)[:_MAX_PROBED]
    lost, grain = dict.fromkeys(zones, 0.0), 0.0
    for chosen in [*combinations(zones, 1), *combinations(zones, 2)]:
        names, mass = [zone.name for zone in chosen], math.prod(zone.mass for zone in chosen)
        corners = [
            np.broadcast_to(evaluate(tree, typical | dict(zip(names, ends, strict=True))), 256)
            for ends in product(*(zone.ends for zone in chosen))
        ]
        moves = np.ptp(np.array(corners, dtype=float), axis=0)
        settled = moves <= max(1e-6 * spread, 1e-10)
        lost[chosen[0]] += mass * float(np.mean(~settled)) * (len(set(names)) == len(names))
        grain = max(grain, moves[settled].max(initial=0) * (mass > MAX_LOST))
    chance = sum(lost.values())
    if chance > (MAX_LOST if is_condition(tree) else _MAX_LOST_TO_QUANTILE):
        name, (end, _), mass = max(zones, key=lost.__getitem__)
        raise refusal(
            f"`{clip(tree.source)}` can't be computed: `{name}` lies so close to {end:g}, with "
            f"probability {mass:.2g}, that its values there are lost to rounding.",
            "Ask about the parameter itself or a difference; or use a prior that puts less mass "
            "there, such as `beta(1, 1)` or `gamma(0.5, 0.001)`.",
        )
    return Doubt(chance, float(grain))
