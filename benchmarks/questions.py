"""Time seeded random questions on small studies of every kind, to find the slow ones.

Run `python -m benchmarks.questions [FIRST_SEED [COUNT]]`. All the data are invented.
"""

import random
import signal
import sys
import time
from typing import Any, NamedTuple

import runner

# A question that takes more seconds of CPU than this is stopped.
TIMEOUT = 2.5


class Study(NamedTuple):
    """An analysis, some of its parameters, a typical value of them, and counts to predict."""

    analysis: dict[str, Any]
    names: list[str]
    typical: float
    counts: tuple[str, ...] = ()


def _groups(roles: list[str], *rows: tuple[float, ...]) -> dict[str, Any]:
    totals = [dict(zip(roles, row, strict=True)) for row in rows]
    return {"groups": dict(zip("ABCD", totals, strict=False))}


def _proportions(**settings: Any) -> Study:
    data = _groups(["successes", "trials"], (12, 50), (19, 55), (15, 48))
    analysis = {"kind": "proportion", "data": data, **settings}
    return Study(analysis, ["p[A]", "p[B]", "p[C]"], 0.3, ("predict(20, A)", "predict(30, B)"))


def _meta(tau: str) -> Study:
    data = _groups(["estimate", "se"], (0.42, 0.2), (0.1, 0.15), (0.65, 0.31), (0.28, 0.12))
    analysis = {"kind": "meta", "prior": {"mu": "normal(0, 1)", "tau": tau}, "data": data}
    return Study(analysis, ["theta[A]", "theta[B]", "mu", "tau", "theta_new"], 0.3)


_ONE = {"kind": "proportion", "data": {"successes": 7, "trials": 24}}
_SPIKE = "0.5 * point(0.3) + 0.5 * beta(1, 1)"
_EFFECT = {"kind": "effect", "data": {"t": 2.1, "n": [30, 32]}}
_RATES = _groups(["events", "exposure"], (9, 30), (17, 41), (4, 12))
_MEANS = _groups(["mean", "sd", "n"], (5.1, 1.2, 12), (5.9, 1.5, 15), (5.4, 0.9, 9))
_TABLE = {"counts": {"a": {"x": 14, "y": 36}, "b": {"x": 23, "y": 27}}}
_PAIRS = {
    "by": ["A"] * 40 + ["B"] * 40,
    "paired_by": list(range(40)) * 2,
    "outcome": [int(i < 22) for i in range(40)] + [int(3 < i < 31) for i in range(40)],
}
STUDIES = {
    "one": Study(_ONE, ["p"], 0.3, ("predict(20)", "predict(50)")),
    "one-spike": Study({**_ONE, "prior": _SPIKE}, ["p"], 0.3, ("predict(20)",)),
    "proportions": _proportions(),
    "spike": _proportions(prior=_SPIKE),
    "mixture": _proportions(prior="0.6 * beta(20, 60) + 0.4 * beta(2, 2)"),
    "truncated": _proportions(prior="truncate(normal(0.3, 0.2), 0, 1)"),
    "pooled": _proportions(pooling="partial")._replace(names=["p[A]", "p[B]", "mu", "p_new"]),
    "paired": Study({"kind": "proportion", "data": _PAIRS}, ["p[A]", "p[B]"], 0.6),
    "rates": Study(
        {"kind": "rate", "prior": "gamma(1, 1)", "data": _RATES},
        ["rate[A]", "rate[B]", "rate[C]"],
        0.35,
        ("predict(10, A)", "predict(10, B)"),
    ),
    "mean": Study(
        {"kind": "mean", "data": {"mean": 1.4, "sd": 1.2, "n": 12}}, ["mu", "sigma"], 1.3
    ),
    "means": Study({"kind": "mean", "data": _MEANS}, ["mu[A]", "mu[B]", "sigma[A]", "mu[C]"], 5.5),
    "effect": Study(_EFFECT, ["delta"], 0.4),
    "effect-spike": Study(
        {**_EFFECT, "prior": "0.5 * point(0) + 0.5 * normal(0, 1)"}, ["delta"], 0.4
    ),
    "categories": Study(
        {"kind": "categories", "data": {"counts": {"A": 12, "B": 19, "C": 15, "D": 6}}},
        ["p[A]", "p[B]", "p[C]"],
        0.3,
        ("predict(20, A)", "predict(20, B)"),
    ),
    "meta": _meta("halfnormal(0.5)"),
    "meta-spike": _meta("0.5 * point(0) + 0.5 * halfcauchy(0.5)"),
    "correlation": Study({"kind": "correlation", "data": {"r": 0.3, "n": 50}}, ["rho"], 0.3),
    "contingency": Study(
        {"kind": "contingency", "data": _TABLE}, ["p[a, x]", "p[b, x]", "odds_ratio"], 0.2
    ),
}
# X, Y and Z stand for parameters or counts, and T for a typical value.
QUANTITIES = (
    *("X", "X - Y", "X / Y", "X / Y - 1", "X * Y", "X + Y", "abs(X - Y)", "(X - Y)^2"),
    *("max(X - Y, 0)", "max(X, Y)", "min(X, Y)", "log(abs(X / Y))", "exp(X)", "1 / X"),
    *("X * (X > Y)", "where(X > T, Y, X)", "where(X > Y, X - Y, 2 * Y)", "(X > T) * Y + X"),
    *("abs(X - T) - abs(Y - T)", "X - (Y + Z) / 2", "X - max(Y, Z)", "sin(10 * X) + Y"),
)
COMPARISONS = (
    *("X > Y", "X > T", "Y < T", "X - Y > T / 10", "abs(X - Y) < T / 10", "X / Y > 1.1"),
    *("T * 0.9 < X < T * 1.2", "X + Y < 2 * T", "X * Y > T^2", "X > max(Y, Z)"),
)


def question(seed: int) -> tuple[str, str]:
    """Return the name of a study, and a question to ask of it."""
    rng = random.Random(seed)
    name = list(STUDIES)[seed % len(STUDIES)]
    study = STUDIES[name]
    function = rng.choice(["P", "P", "odds", "bf", "mean", "sd", "median", "eti", "hdi", "hdi"])
    if function in ("P", "odds", "bf"):
        text, *others = rng.sample(COMPARISONS, rng.choice([1, 2, 3]))
        text += "".join(rng.choice([" and ", " and ", " or "]) + each for each in others)
    else:
        text = rng.choice(QUANTITIES)
    names, typical = rng.sample(study.names, len(study.names)), study.typical
    if study.counts and rng.random() < 0.2:
        names, typical = [*study.counts, *names], 20 * typical
    meanings = dict(zip("XYZ", [*names, "0.45", "0.2"], strict=False)) | {"T": f"{typical:g}"}
    return name, f"{function}({text.translate(str.maketrans(meanings))})"


def _stop(*_: object) -> None:
    # Nothing in the product catches this, as it might an ordinary exception.
    raise KeyboardInterrupt


def timed(name: str, text: str) -> tuple[float, str]:
    """Return the seconds of CPU that a study with this one question takes, and its answer."""
    spec = {"analyses": {"only": {**STUDIES[name].analysis, "ask": {"q": text}}}}
    signal.signal(signal.SIGPROF, _stop)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, TIMEOUT)
    try:
        answer = runner.run(spec)["analyses"]["only"]["answers"]["q"]
        found = f"{answer['value']} ± {answer['error']}"
    except runner.SpecError as error:
        found = f"refused: {error.problems[0].cause}"
    except KeyboardInterrupt:
        found = "stopped"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - start, found


if __name__ == "__main__":
    first, count = [*map(int, sys.argv[1:]), *(0, 180)[len(sys.argv) - 1 :]]
    for seed in range(first, first + count):
        seconds, found = timed(*(asked := question(seed)))
        print(f"{seconds:.2f}", seed, *asked, found, sep="\t", flush=True)
