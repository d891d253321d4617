"""Plans against brute force with scipy.stats."""

import jsonschema
import numpy as np
import pytest
from scipy import integrate, special, stats

from runner.results.schema import results_schema
from runner.spec import read_study
from runner.study import run_study
from tests.studies import analyse, analyses, counts, refused

ONE = {"decide": "P(p > 0.2) > 0.95", "trials": [10, 25], "truths": {"t": 0.4}}
TWO = {
    "groups": ["A", "B"],
    "decide": "P(p[B] > p[A]) > 0.95",
    "trials": [12],
    "truths": {"t": {"A": 0.3, "B": 0.5}},
}


def plan(base, **changes):
    return analyse("plan", **base | changes)["plan"]


def assert_within_error(found, expected):
    assert found["error"] <= 1e-4
    assert found["probability"]["t"] == pytest.approx(expected, rel=1e-9, abs=found["error"])


def successes_in(runs):
    return [k for low, high in runs for k in range(low, high + 1)]


def b_is_higher(a, b, size):
    """P(p[B] > p[A]) under uniform priors, as a hypergeometric tail (Altham, 1969)."""
    return stats.hypergeom.cdf(b, 2 * size + 2, a + b + 1, size + 1)


def width(posterior):
    return posterior.ppf(0.975) - posterior.ppf(0.025)


ONE_GROUP_RULES = {
    "P(p > 0.3) > 0.9": lambda d, k, n: d.sf(0.3) > 0.9,
    "not P(p > 0.3) > 0.9": lambda d, k, n: d.sf(0.3) <= 0.9,
    "P(p < 0.3) > 0.9 or P(p > 0.3) > 0.9": lambda d, k, n: abs(d.cdf(0.3) - 0.5) > 0.4,
    "P(0.2 < p < 0.5) > 0.6": lambda d, k, n: d.cdf(0.5) - d.cdf(0.2) > 0.6,
    "0.31 < mean(p) < 0.61 and sd(p) < 0.1": lambda d, k, n: (
        (abs(d.mean() - 0.46) < 0.15) & (d.std() < 0.1)
    ),
    "interval[low] > 0.25": lambda d, k, n: d.ppf(0.025) > 0.25,
    "0.4 >= median(p)": lambda d, k, n: d.median() <= 0.4,
    "interval[high] - interval[low] < 0.27": lambda d, k, n: width(d) < 0.27,
    "odds(p > 0.3) > 20": lambda d, k, n: d.sf(0.3) / d.cdf(0.3) > 20,
    "bf(p != 0.3) > 3": lambda d, k, n: (
        stats.betabinom.pmf(k, n, 2, 3) > 3 * stats.binom.pmf(k, n, 0.3)
    ),
    "P(predict(10) >= 4) > 0.7": lambda d, k, n: stats.betabinom.sf(3, 10, *d.args) > 0.7,
    "P(p > mean(p) + 0.1) < 0.08": lambda d, k, n: d.sf(d.mean() + 0.1) < 0.08,
}


@pytest.mark.parametrize("rule", ONE_GROUP_RULES)
def test_one_group_meets_a_rule_where_scipy_does(rule):
    sizes = [0, 1, 7, 45]
    found = plan(ONE, decide=rule, trials=sizes, prior="beta(2, 3)", ask={"interval": "eti(p)"})
    expected = []
    for size, runs in zip(sizes, found["boundary"], strict=True):
        k = np.arange(size + 1)
        met = ONE_GROUP_RULES[rule](stats.beta(2 + k, 3 + size - k), k, size)
        assert successes_in(runs) == k[met].tolist()
        expected.append(stats.binom.pmf(k[met], size, 0.4).sum())
    assert_within_error(found, expected)


@pytest.mark.parametrize("size", [30, 4000])
@pytest.mark.parametrize(
    ("truth", "oracle"),
    [
        ("beta(0.5, 2)", stats.beta(0.5, 2)),
        ("uniform(0.1, 0.3)", stats.uniform(0.1, 0.2)),
        ("truncate(normal(0.2, 0.01), low=0, high=1)", stats.truncnorm(-20, 80, 0.2, 0.01)),
    ],
)
def test_a_distribution_as_truth_is_averaged_over(truth, oracle, size):
    found = plan(ONE, trials=size, truths={"t": truth})
    least = found["boundary"][0][0][0]
    expected = integrate.quad(
        lambda p: oracle.pdf(p) * stats.binom.sf(least - 1, size, p),
        *oracle.support(),
        points=[0.15, 0.2, 0.22, 0.25],
        epsabs=1e-13,
    )[0]
    assert_within_error(found, [expected])


def test_a_mixture_as_truth_weighs_its_parts():
    truths = {"t": "0.3 * point(0.2) + 0.7 * beta(4, 6)", "a": 0.2, "b": "beta(4, 6)"}
    found = plan(ONE, truths=truths | {"never": 0, "always": 1})["probability"]
    assert found["t"] == pytest.approx(0.3 * np.array(found["a"]) + 0.7 * np.array(found["b"]))
    assert (found["never"], found["always"]) == ([0, 0], [1, 1])


def test_a_small_probability_keeps_its_digits():
    found = plan(ONE, trials=200, truths={"t": 0.05})
    expected = stats.binom.sf(found["boundary"][0][0][0] - 1, 200, 0.05)
    assert expected < 1e-18
    assert found["probability"]["t"] == pytest.approx([expected], rel=1e-9, abs=0)


def test_enough_is_the_size_after_the_last_dip():
    found = plan(ONE, trials={"from": 20, "to": 40, "step": 1}, truths={"t": 0.4, "null": 0.2})
    reached = np.array(found["trials"])[np.array(found["probability"]["t"]) >= 0.8]
    assert reached[0] == 24
    assert found["enough"] == {"t": 33, "null": None}


def test_a_probability_equal_to_the_power_is_enough():
    found = plan(ONE, decide="mean(p) > 0.5", trials=[1, 3, 5], truths={"t": 0.5}, power=0.5)
    assert found["enough"] == {"t": 1}


@pytest.mark.parametrize("size", [0, 9, 150, 1500])
@pytest.mark.parametrize(
    ("rule", "met"),
    [
        ("P(p[B] > p[A]) > 0.95", lambda chance: chance > 0.95),
        ("P(p[B] / p[A] < 1) > 0.8", lambda chance: chance < 0.2),
        ("gap[low] > 0 or gap[high] < 0", lambda chance: abs(chance - 0.5) > 0.475),
    ],
)
def test_two_groups_agree_with_the_whole_square(rule, met, size):
    truths = {"t": {"A": "beta(600, 5400)", "B": 0.115}}
    found = plan(TWO, decide=rule, trials=size, truths=truths, ask={"gap": "eti(p[B] - p[A])"})
    a = b = np.arange(size + 1)[slice(65, 265) if size > 1000 else slice(60)]
    holds = met(b_is_higher(a[:, None], b, size))
    expected = stats.betabinom.pmf(a, size, 600, 5400) @ holds @ stats.binom.pmf(b, size, 0.115)
    assert_within_error(found, [expected])


def test_a_long_boundary_is_right_in_every_row():
    size, a = 5000, np.arange(5001)
    low, high = a.copy(), np.minimum(a + 127, size + 1)
    while (left := low < high).any():
        middle = (low + high) // 2
        met = b_is_higher(a, np.minimum(middle, size), size) > 0.95
        low, high = np.where(left & ~met, middle + 1, low), np.where(left & met, middle, high)
    found = plan(TWO, trials=size, truths={"t": {"A": "beta(1, 1)", "B": "beta(1, 1)"}})
    # All outcomes are equally probable, so one wrong verdict would show.
    assert found["probability"]["t"][0] * (size + 1) ** 2 == pytest.approx(
        (size + 1 - low).sum(), abs=0.1
    )


@pytest.mark.parametrize(
    ("rule", "ties"),
    [
        ("P(p[B] > p[A]) > 0.5", 0),
        ("P(p[B] > p[A]) >= 0.5", 1),
        ("mean(p[B] - p[A]) > 0", 0),
        ("mean(p[B]) >= mean(p[A])", 1),
        ("median(p[B] / p[A]) > 1", 0),
        ("mean(log(p[B] / p[A])) > 0", 0),
    ],
)
def test_equal_counts_are_an_exact_tie(rule, ties):
    found, k = plan(TWO, decide=rule, trials=40), np.arange(41)
    expected = stats.binom.pmf(k, 40, 0.3) @ stats.binom.sf(k - ties, 40, 0.5)
    assert_within_error(found, [expected])


def test_a_bayes_factor_for_a_difference():
    found, k = plan(TWO, decide="bf(p[A] != p[B]) > 3", trials=80), np.arange(81)
    apart = special.betaln(k + 1, 81 - k)
    logs = apart[:, None] + apart - special.betaln(k[:, None] + k + 1, 161 - k[:, None] - k)
    expected = stats.binom.pmf(k, 80, 0.3) @ (logs > np.log(3)) @ stats.binom.pmf(k, 80, 0.5)
    assert_within_error(found, [expected])


def test_an_expected_loss_agrees_with_its_closed_form():
    rule = "mean(max(p[A], p[B]) - p[B]) < 0.002"
    found, k = plan(TWO, decide=rule, trials=120), np.arange(121)
    a, b = k[:, None], k
    # Weighing a beta by p adds a success to it.
    loss = (a + 1) * stats.hypergeom.cdf(a + 1, 243, a + b + 2, 122)
    loss -= (b + 1) * stats.hypergeom.cdf(a, 243, a + b + 2, 121)
    expected = stats.binom.pmf(k, 120, 0.3) @ (loss / 122 < 0.002) @ stats.binom.pmf(k, 120, 0.5)
    assert_within_error(found, [expected])


def test_conditions_on_each_arm_alone_multiply():
    found = plan(TWO, decide="P(p[A] < 0.4) > 0.8 and sd(p[B]) < 0.068", trials=50)
    k = np.arange(51)
    posterior = stats.beta(k + 1, 51 - k)
    first = stats.binom.pmf(k, 50, 0.3) @ (posterior.cdf(0.4) > 0.8)
    assert_within_error(found, [first * (stats.binom.pmf(k, 50, 0.5) @ (posterior.std() < 0.068))])


def test_an_interim_look_counts_further_trials():
    found = analyses(
        early={"kind": "proportion", "data": counts(7, 20)},
        rest={"kind": "plan", **ONE, "prior": "posterior(early)", "trials": 30}
        | {"truths": {"t": "posterior(early)"}},
    )["rest"]["plan"]
    k = np.arange(31)
    met = stats.beta.sf(0.2, 8 + k, 44 - k) > 0.95
    assert found["further"]
    assert_within_error(found, [stats.betabinom.pmf(k[met], 30, 8, 14).sum()])


def test_an_interim_look_at_two_arms():
    so_far = {"A": "posterior(a)", "B": "posterior(b)"}
    found = analyses(
        a={"kind": "proportion", "data": counts(5, 20)},
        b={"kind": "proportion", "data": counts(9, 20)},
        rest={"kind": "plan", **TWO, "prior": so_far, "trials": 25, "truths": {"t": so_far}},
    )["rest"]["plan"]
    k = np.arange(26)
    holds = b_is_higher(k[:, None] + 5, k + 9, 45) > 0.95
    expected = stats.betabinom.pmf(k, 25, 6, 16) @ holds @ stats.betabinom.pmf(k, 25, 10, 12)
    assert_within_error(found, [expected])


def test_outcomes_too_close_to_call_are_in_the_error():
    # At 3 of 6 this mean is 0 by symmetry, which an integral can't show.
    result = analyse("plan", **ONE | {"decide": "mean(logit(p)) > 0", "trials": 6})
    found, successes = result["plan"], stats.binom(6, 0.4)
    assert found["probability"]["t"] == pytest.approx([successes.sf(3)])
    assert successes.pmf(3) <= found["error"] <= 1.1 * successes.pmf(3)
    assert "within numerical error of the rule's threshold" in result["notes"][0]


def test_ask_expect_and_prose_use_the_results():
    result = analyse(
        "plan",
        **ONE | {"decide": "sure > bar", "trials": [10, 25, 40], "truths": {"t": 0.4, "null": 0.2}},
        ask={"bar": "95%", "sure": "P(p > 0.2)", "idle": "mean(p)", "size": "enough[t]"},
        expect=["size <= 40", "highest[null] < 0.01", "enough[null] < 1000"],
        text="{{ probability[t] }} and {{ lowest[t] }}",
    )
    curve = result["plan"]["probability"]["t"]
    assert {name: each["value"] for name, each in result["answers"].items()} == {
        "bar": 0.95,
        "size": 40,
    }
    assert [each["passed"] for each in result["expectations"]] == [True, False, False]
    assert result["filled"]["probability[t]"]["value"] == curve[2]
    assert result["filled"]["lowest[t]"]["value"] == curve[0]
    assert list(result["plan"]["definitions"]) == ["bar", "sure"]
    assert "`idle`" in result["notes"][0]


def test_variants_are_plans_of_their_own_and_fit_the_schema():
    vary = {"prior": ["jeffreys"], "decide": ["P(p > 0.3) > 0.9"]}
    results = run_study(read_study({"analyses": {"d": {"kind": "plan", **ONE, "vary": vary}}}))
    jsonschema.validate(results.document, results_schema())
    alone = plan(ONE, prior="jeffreys", decide="P(p > 0.3) > 0.9")
    assert results["analyses"]["d"]["variants"][0]["plan"] == alone


DOUBLING = {"a0": "mean(p)"} | {f"a{i + 1}": f"a{i} + a{i}" for i in range(40)}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (ONE | {"decide": "P(p > 0.2)"}, "not a condition"),
        (ONE | {"decide": "p > 0.2"}, "a single value is needed"),
        (ONE | {"decide": "P(log(p - 0.5) > 0) > 0.5"}, "not a number"),
        (ONE | {"decide": "a40 > 1", "ask": DOUBLING}, "limit of 300 terms"),
        (ONE | {"trials": [10, 12.5]}, "whole number"),
        (ONE | {"trials": {"from": 10, "to": 20, "points": 4}}, "13.3333 is not"),
        (ONE | {"trials": -3}, "negative"),
        (ONE | {"trials": {"from": 1, "to": 1e9, "step": 1}}, "limit of 10,000"),
        (ONE | {"trials": 1e12}, "limit of 1,000,000,000"),
        (ONE | {"trials": 1e9, "truths": {"t": "beta(1, 1)"}}, "limit on the outcomes"),
        (ONE | {"truths": {"t": 40}}, "40%"),
        (ONE | {"truths": {"t": "normal(0.3, 0.1)"}}, "truncate(normal"),
        (ONE | {"truths": TWO["truths"]}, "groups: [A, B]"),
        (ONE | {"power": 80}, "80%"),
        (ONE | {"prior": "point(0)"}, "impossible"),
        (ONE | {"expect": "P(p > 0.2) > 0.9"}, "Put it in `decide`"),
        (ONE | {"text": "{{ mean(p) }}"}, "needs data"),
        (ONE | {"expect": "enough[tt] < 9"}, "enough[t]"),
        (TWO | {"groups": ["A", "B", "C"]}, "for two"),
        (TWO | {"decide": "P(p > 0.2) > 0.9"}, "p[A]"),
        (TWO | {"truths": {"t": {"A": 0.1}}}, "no value for `B`"),
        (TWO | {"truths": {"t": "beta(2, 2)"}}, "share one value"),
        (TWO | {"prior": {"A": "jeffreys", "b": "jeffreys"}}, "Did you mean `B`"),
        (TWO | {"decide": "P(abs(p[A] - p[B]) < 0.01) > 0.9", "trials": 50_000}, "past the limit"),
    ],
)
def test_a_bad_plan_is_refused_with_the_mend(settings, words):
    assert words in refused("plan", **settings)
