"""Simulation-based calibration (Talts et al., 2018), for any kind and any method.

Draw parameters from the prior, simulate data from them, and fit. If the fit is right, the rank of
each true value among its posterior draws is uniform. That also holds of a fit that ignores the
data, so the log likelihood is ranked too (Modrák et al., 2023).

A kind supplies one function from a random generator to a `Simulation`:

    assert_calibrated(replications(simulate, method="importance"))
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from runner.analysis import Session
from runner.inference import fit, read_requests
from runner.posteriors.sampling import even_draws
from runner.spec import read_study

# With this many data sets, an sd that is 30% too small is caught about 19 times in 20.
RUNS = 100
DRAWS = 512
# The chance that a right fit fails, shared among all the tests of its ranks.
FALSE_ALARM = 0.01


class Simulation(NamedTuple):
    """One analysis of simulated data, with the parameters that gave them."""

    settings: dict
    # By name, such as `mu` or `theta[a]`.
    truth: dict
    # Of these data, up to a constant. It maps an array shaped (S,) for each name in `truth` to an
    # array shaped (S,), and is written in the test so that it owes nothing to the kind.
    log_likelihood: Callable


def replications(simulate, runs=RUNS, fit=fit, **settings):
    """Return `runs` pairs of a simulation and its posterior draws. `settings` join each spec."""
    rng, found, known = np.random.default_rng(7), [], {}
    # Discrete data often repeat, and a method that draws nothing then gives the same fit.
    repeats = settings.get("method") in ("exact", "grid", "quadrature")
    for run in range(runs):
        simulation = simulate(rng)
        key = repr(simulation.settings) if repeats else run
        if key not in known:
            study = read_study({"analyses": {"a": simulation.settings | settings}})
            (request,) = read_requests(study.analyses["a"].settings, str(run))
            posterior = fit(Session(study).model("a", None), request).posterior
            names = list(simulation.truth)
            known[key] = even_draws(posterior.joint(names), names, DRAWS)
        found.append((simulation, known[key]))
    return found


def ranks(replicated):
    """Return, by quantity, each run's rank of the truth, spread at random over (0, 1)."""
    rng, found = np.random.default_rng(0), {}
    for (_, truth, log_likelihood), draws in replicated:
        # The truth comes first, and the draws after it.
        values = {name: np.append(x, draws[name]) for name, x in truth.items()}
        for name, x in (values | {"log likelihood": log_likelihood(values)}).items():
            rank = np.sum(x < x[0]) + rng.random() * np.sum(x == x[0])
            found.setdefault(name, []).append(rank / x.size)
    return found


def assert_calibrated(replicated):
    """Test that the ranks are uniform: in their shape, their location and their spread."""
    p_values = {}
    for name, shares in ranks(replicated).items():
        z = special.ndtri(shares)
        spread = stats.chi2.cdf(z @ z, z.size)
        p_values[f"shape of {name}"] = stats.kstest(shares, "uniform").pvalue
        p_values[f"location of {name}"] = 2 * special.ndtr(-abs(z.sum()) / np.sqrt(z.size))
        p_values[f"spread of {name}"] = 2 * min(spread, 1 - spread)
    failed = {test: p for test, p in p_values.items() if not p > FALSE_ALARM / len(p_values)}
    assert not failed, f"The ranks are not uniform: {failed}"
