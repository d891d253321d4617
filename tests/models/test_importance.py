"""Posteriors chosen to provoke a wrong number from importance sampling. All data are invented."""

import itertools
import math

import numpy as np
import pytest
from scipy import special, stats

from tests.models.references import by_brute_force, from_weights, holds, summary
from tests.studies import analyse, refused


def sampled(parameters, likelihood, data, **more):
    return analyse("model", parameters=parameters, likelihood=likelihood, data=data, **more)


def linear(design, y, sd, prior_sd):
    """Each coefficient's posterior, and the evidence."""
    spread = np.linalg.inv(design.T @ design / sd**2 + np.eye(design.shape[1]) / prior_sd**2)
    means = spread @ design.T @ y / sd**2
    marginal = prior_sd**2 * design @ design.T + sd**2 * np.eye(y.size)
    each = [stats.norm(m, s) for m, s in zip(means, np.sqrt(np.diag(spread)), strict=True)]
    return each, stats.multivariate_normal(cov=marginal).logpdf(y)


def regression(design):
    terms = " + ".join(f"b{k} * x{k}" for k in range(design.shape[1]))
    return terms, {f"x{k}": column.tolist() for k, column in enumerate(design.T)}


def test_twenty_correlated_coefficients_far_out_in_their_prior():
    rng = np.random.default_rng(2)
    design = rng.normal(size=(40, 20)) + 10 * rng.normal(size=(40, 1))
    y = design @ np.full(20, 60.0) + rng.normal(size=40) / 10
    terms, data = regression(design)
    priors = {f"b{k}": "normal(0, 10)" for k in range(20)}
    found = sampled(priors, f"y ~ normal({terms}, 0.1)", {**data, "y": y.tolist()})
    each, evidence = linear(design, y, 0.1, 10)
    wanted = dict(zip(priors, map(summary, each), strict=True))
    holds(found, wanted | {"log_evidence": evidence}, "importance", known_to=1e-6)


@pytest.mark.parametrize("noise", [10, 2.5, 0.2])
def test_groups_written_in_the_centred_form(noise):
    y = np.array([9.0, 2.5, -3, 6, -1, 1, 7, 4])

    def log_joint(mu, tau):
        rows = sum(stats.norm.logpdf(v, mu, np.hypot(tau, noise)) for v in y)
        return rows + stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, scale=5)

    found = sampled(
        {"mu": "normal(0, 5)", "tau": "halfcauchy(5)"}
        | {f"t{k}": "normal(mu, tau)" for k in range(8)},
        [f"y{k} ~ normal(t{k}, {noise})" for k in range(8)],
        {f"y{k}": float(v) for k, v in enumerate(y)},
    )
    holds(
        found, by_brute_force(log_joint, mu=[-40, -5, 10, 40], tau=[0, 10, 100, 3000]), "importance"
    )


def test_three_components_whose_labels_switch():
    centres = [-8, 0, 9]
    y = np.concatenate([c + np.linspace(-1, 1, 9) for c in centres])
    found = sampled(
        {"a": "normal(0, 10)", "b": "normal(0, 10)", "c": "normal(0, 10)", "s": "halfnormal(2)"},
        "y ~ normal(a, s) / 3 + normal(b, s) / 3 + normal(c, s) / 3",
        {"y": y.tolist()},
    )

    def log_joint(s):
        # The clusters are so far apart that each component takes one, in any of six orders.
        squares = np.sum(np.linspace(-1, 1, 9) ** 2)
        within = -4 * np.log(2 * np.pi * s**2) - squares / (2 * s**2) - math.log(3)
        each = sum(within + stats.norm.logpdf(c, 0, np.hypot(10, s / 3)) for c in centres)
        return each + math.log(6) - 27 * math.log(3) + stats.halfnorm.logpdf(s, scale=2)

    wanted = by_brute_force(log_joint, s=[0.1, 1, 4])
    shared = {"mean": np.mean(centres), "sd": np.std(centres)}
    holds(found, wanted | dict.fromkeys("abc", shared), "importance", known_to=1e-3)


def test_four_spikes_and_slabs():
    rng = np.random.default_rng(3)
    design = rng.normal(size=(25, 4))
    y = design @ [0.8, 0.35, 0, 0] + rng.normal(size=25)
    terms, data = regression(design)
    found = sampled(
        {f"b{k}": "0.5 * point(0) + 0.5 * normal(0, 2)" for k in range(4)},
        f"y ~ normal({terms}, 1)",
        {**data, "y": y.tolist()},
        ask={"kept": "P(b1 != 0)"},
    )
    subsets = np.array(list(itertools.product([0, 1], repeat=4)))
    logs = np.array([linear(design * used, y, 1, 2)[1] for used in subsets]) - math.log(16)
    wanted = from_weights(logs, kept=subsets[:, 1])
    holds(found, {"log_evidence": wanted["log_evidence"]}, "importance")
    answer = found["answers"]["kept"]
    assert abs(answer["value"] - wanted["kept"]["mean"]) <= answer["error"] < 0.02


def test_two_changes_among_three_rates():
    k = np.array([6, 8, 5, 7, 6, 1, 2, 0, 1, 2, 1, 5, 4, 6, 3, 5])
    first, second = np.ix_(np.arange(2, 9), np.arange(9, 16))
    through = np.append(0, np.cumsum(k))

    def evidence(start, stop):
        events = through[stop] - through[start]
        return special.gammaln(2 + events) - (2 + events) * np.log(1 + stop - start)

    logs = evidence(0, first) + evidence(first, second) + evidence(second, 16)
    wanted = from_weights(logs - special.gammaln(k + 1).sum() - math.log(49), s=first, u=second)
    found = sampled(
        {"s": "integers(2, 8)", "u": "integers(9, 15)"} | dict.fromkeys("abc", "gamma(2, 1)"),
        "k ~ poisson(where(t < s, a, where(t < u, b, c)))",
        {"k": k.tolist(), "t": list(range(16))},
        method="importance",
    )
    holds(found, wanted, "importance")


def test_hard_edges_and_piles():
    found = sampled(
        {"a": "flat", "b": "flat", "p": "beta(0.5, 0.5)", "r": "gamma(0.3, 1)"},
        ["y ~ uniform(a, b)", "k ~ binomial(30, p)", "k ~ poisson(4 * r)"],
        {"y": np.linspace(2, 5, 14).tolist(), "k": 0},
    )
    wanted = {
        "b": summary(stats.lomax(12, 5, 3)),
        "p": summary(stats.beta(0.5, 30.5)),
        "r": summary(stats.gamma(0.3, scale=0.2)),
    }
    holds(found, wanted, "importance")


def test_a_mean_that_does_not_exist_is_not_a_number():
    found = sampled(
        {"a": "cauchy(0, 1)", "t": "halfcauchy(1)", "b": "normal(0, 1)", "c": "normal(0, 1)"},
        "y ~ normal(b + c, 1)",
        {"y": 1},
        derived={"ratio": "b / c"},
    )
    holds(found, {"a": summary(stats.cauchy()), "t": summary(stats.halfcauchy())}, "importance")
    assert found["parameters"]["ratio"]["mean"] is None


def test_a_shell_too_thin_to_cover_is_refused():
    said = refused(
        "model",
        parameters=dict.fromkeys("abcdefgh", "normal(0, 1)"),
        likelihood="y ~ normal(a^2 + b^2 + c^2 + d^2 + e^2 + f^2 + g^2 + h^2, 0.0001)",
        data={"y": 9},
    )
    assert "can't compute this posterior reliably" in said


def test_both_orders_of_a_mixture_are_found_among_many_rows():
    rng = np.random.default_rng(4)
    y = np.append(rng.normal(0, 1, 1200), rng.normal(5, 1, 600))
    found = sampled(
        {"w": "beta(1, 1)", "a": "normal(0, 5)", "b": "normal(0, 5)", "s": "halfnormal(2)"},
        "y ~ w * normal(a, s) + (1 - w) * normal(b, s)",
        {"y": y.tolist()},
        draws=4000,
    )
    # By symmetry.
    w = found["parameters"]["w"]
    assert abs(w["mean"] - 0.5) < 0.02 * w["sd"] and len(w["hdi"]) == 2


def test_a_flat_parameter_that_a_spike_sets_free_is_refused():
    said = refused(
        "model",
        parameters={"a": "flat", "b": "0.5 * point(0) + 0.5 * uniform(1, 2)"}
        | dict.fromkeys("cd", "normal(0, 1)"),
        likelihood="y ~ normal(a * b + c + d, 1)",
        data={"y": 2},
    )
    assert "improper" in said
