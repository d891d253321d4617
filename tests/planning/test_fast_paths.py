"""What a plan computes for many outcomes at once, against a full analysis one outcome at a time."""

import itertools

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from runner.analysis import Session
from runner.planning.averages import CRUDE, FINE, ROUGH
from runner.planning.boundary import BoundarySearch, Box
from runner.planning.design import read_design
from runner.planning.enumeration import Enumeration
from runner.planning.estimands import OutcomeBatch
from runner.planning.monotonicity import DOWN, EITHER, UP
from runner.planning.questions import usable_in_rule
from runner.planning.rule import read_rule
from runner.planning.surface import verdicts_over
from runner.spec import read_study

MIXTURE = "0.5 * beta(40, 60) + 0.3 * beta(1, 1) + 0.2 * point(0.3)"
NORMAL = "truncate(normal(0.3, 0.1), low=0, high=1)"
SPIKE = "truncate(cauchy(0.3, 0.002), low=0, high=1)"
SIZES = np.array([3, 20, 20, 300, 20_000.0])
SUCCESSES = np.array([[0, 5, 12, 80, 6000.0], [0, 9, 20, 100, 6100]])
ONE_ARM_REGIONS = {"h": "hdi(p)", "hl": "hdi(logit(p))", "hf": "hdi(-sqrt(p), 0.8)"}
TWO_PEAKS = "0.6 * beta(30, 70) + 0.3 * beta(70, 30) + 0.1 * beta(1, 1)"


def evaluator_of(rule, prior="beta(1, 1)"):
    two = "[A]" in rule or "B" in rule
    settings = {"kind": "plan", "decide": rule, "prior": prior, "trials": 5, "truths": {"t": 0.3}}
    settings["ask"] = ONE_ARM_REGIONS if not two else {"hB": "hdi(p[B] - p[A])"}
    settings |= {"groups": ["A", "B"]} if two else {}
    session = Session(read_study({"analyses": {"only": settings}}))
    analysis = session.analysis("only")
    design = read_design(analysis.settings, session.context)
    (evaluator,) = Enumeration(
        design, read_rule(analysis, design, usable_in_rule(analysis))
    ).evaluators
    return evaluator


ONE_ARM = [
    "P(p > 0.3)",
    "P(0.2 < p <= 0.3)",
    "mean(sqrt(p))",
    "sd(p)",
    "log_bf(p != 0.3)",
    "log_bf(p > 0.3, p == 0.3)",
    "odds(p < 0.4)",
]
TWO_ARMS = ["P(p[B] - p[A] > 0.01)", "P(abs(p[B] - p[A]) < 0.02)", "log_bf(p[A] != p[B])"]


@pytest.mark.parametrize(
    ("question", "prior"),
    [
        *itertools.product(ONE_ARM, ["jeffreys", MIXTURE, NORMAL, SPIKE, "uniform(0.1, 0.6)"]),
        *itertools.product(TWO_ARMS, ["jeffreys", MIXTURE, NORMAL]),
        *itertools.product(["quantile(p, 0.1)", "median(1 / p)"], ["jeffreys", NORMAL]),
        ("P(p[B] > p[A])", "jeffreys"),
        ("P(p[B] / p[A] <= 1)", "beta(2, 48)"),
        ("P(p[B] > p[A] and p[B] > 0.3)", "beta(1, 1)"),
        ("P(predict(10) >= 4)", MIXTURE),
        ("sd(predict(7))", "jeffreys"),
        ("h[high]", "jeffreys"),
        *itertools.product(["h[high]", "hl[low]", "hf[high]"], [TWO_PEAKS, NORMAL]),
        ("hl[high]", "jeffreys"),
        ("h[low]", "uniform(0.1, 0.6)"),
        ("P(abs(p[B] - p[A] - 0.1) >= 0.05)", "beta(1, 1)"),
        ("P(0.8 < p[B] / p[A] < 1.25 or not p[B] / p[A] < 3)", "beta(2, 2)"),
        ("hB[low]", "beta(2, 2)"),
        ("mean(max(p[A], p[B]) - p[B])", "beta(1, 1)"),
        ("mean(p[B] / p[A])", "beta(3, 3)"),
        ("sd(p[B] - 2 * p[A])", "jeffreys"),
        ("quantile(p[B] - p[A], 0.1)", "beta(1, 1)"),
        ("bf(p[B] > p[A], p[A] == p[B])", "beta(1, 1)"),
        ("P(predict(5, B) > predict(5, A))", "jeffreys"),
        ("P(predict(5, B) / 5 > p[A])", "beta(1, 1)"),
        ("P(p[B] >= p[A])", "0.5 * point(0.2) + 0.5 * point(0.5)"),
    ],
)
def test_a_batch_brackets_the_full_analysis(question, prior):
    evaluator = evaluator_of(f"2 * {question} > 0.1", prior)
    (tree,) = evaluator.questions
    outcomes = OutcomeBatch(SIZES, SUCCESSES[-len(evaluator.one_by_one.design.parameters) :])
    answers = evaluator.one_by_one.answers(tree, outcomes)
    value, error = np.array([(each.value, each.error) for each in answers]).T
    slack = error + 1e-9 * np.abs(value) + 1e-13
    for accuracy in (CRUDE, ROUGH, FINE):
        with np.errstate(all="ignore"):
            _, low, high = evaluator.methods.of(tree).answer(outcomes, accuracy)
        assert not ((value < low - slack) | (value > high + slack)).any()
    # Wide bounds would be right and useless.
    assert prior == SPIKE or (high - low < 0.001 * (1 + np.abs(value))).sum() >= 4


def test_regions_of_a_logit_are_the_shortest_intervals():
    evaluator, successes = evaluator_of("hl[high] - hl[low] < 1"), np.array([0, 1, 17, 40.0])
    outcomes = OutcomeBatch(np.full(4, 40.0), successes[None])
    with np.errstate(all="ignore"):
        high, low = (evaluator.methods.of(x).answer(outcomes, CRUDE) for x in evaluator.questions)
    for at, count in enumerate(successes):

        def ends(share, count=count):
            return special.logit(stats.beta.ppf([share, share + 0.95], 1 + count, 41 - count))

        best = optimize.minimize_scalar(
            lambda share: np.ptp(ends(share)), bounds=(0, 0.05), options={"xatol": 1e-12}
        )
        for (value, least, most), want in zip((low[:, at], high[:, at]), ends(best.x), strict=True):
            assert least < want < most
            assert value == pytest.approx(want, abs=1e-6)


def test_a_region_that_ends_too_near_0_or_1_is_left_to_a_full_analysis():
    evaluator = evaluator_of("hl[low] > -3", "beta(0.05, 0.05)")
    (tree,) = evaluator.questions
    with np.errstate(all="ignore"):
        found = evaluator.methods.of(tree).answer(OutcomeBatch(SIZES, SUCCESSES[1:]), ROUGH)
    assert np.isnan(found).any(axis=0).tolist() == [True, False, True, False, False]


def test_a_band_has_the_probability_that_quadrature_gives():
    evaluator = evaluator_of("P(abs(p[B] - p[A]) < 0.02) > 0.95")
    (tree,), outcomes = evaluator.questions, OutcomeBatch(np.array([2e3]), np.array([[2e2], [215]]))
    first, second = stats.beta(201, 1801), stats.beta(216, 1786)
    want, _ = integrate.quad(
        lambda p: first.pdf(p) * (second.cdf(p + 0.02) - second.cdf(p - 0.02)), 0.04, 0.2
    )
    _, low, high = evaluator.methods.of(tree).answer(outcomes, ROUGH)[:, 0]
    assert want - 1e-4 < low < want < high < want + 1e-4


def test_a_mean_that_diverges_is_left_to_a_full_analysis():
    evaluator = evaluator_of("mean(p[B] / p[A]) < 1e6")
    verdicts, _ = evaluator.verdicts(
        OutcomeBatch(np.array([9.0, 9.0]), np.array([[0.0, 1], [3, 3]]))
    )
    assert verdicts.tolist() == [0, 1]


DIRECTIONS = {
    "P(p[B] > p[A]) > 0.9": (DOWN, UP),
    "1 - P(p[B] <= p[A] - 0.1) < 0.9": (UP, DOWN),
    "P((p[B] - p[A]) / p[A] > 0.1) > 0.6": (DOWN, UP),
    "P(p[B] - p[A] > -0.1 * p[A]) > 0.6": (DOWN, UP),
    "P(p[B] / (1 - p[B]) / (p[A] / (1 - p[A])) > 2) > 0.5": (DOWN, UP),
    "mean(logit(p[B]) - logit(p[A])) > 0.3": (DOWN, UP),
    "mean(max(p[A], p[B]) - p[B]) < 0.05": (DOWN, UP),
    "P(p[A] > 0.3 and not p[B] < 0.4) > 0.5": (UP, UP),
    "P(predict(4, B) >= 2) * mean(p[A]^2) > 0.1": (UP, UP),
    "bf(p[A] < 0.3, p[B] > 0.5) > 2": (DOWN, DOWN),
    "bf(p[B] > 0.3, p[B] == 0.3) > 2": (0, UP),
    "bf(p[A] == 0.2, p[A] == 0.4) > 2": (DOWN, 0),
    "bf(p[B] > 0.2, p[B] == 0.3) > 2": (0, EITHER),
    "mean(p[B]) > 0.45": (0, UP),
    "mean(1 / (p[A] - 2)) > -0.6": (DOWN, 0),
    "P(abs(p[B] - p[A]) < 0.1) > 0.3": (EITHER, EITHER),
    "mean((p[B] - 0.5)^2) > 0.1": (0, EITHER),
    "mean(p[A] * (p[B] - 0.5)) > 0.1": (EITHER, UP),
    "P(p[B] > mean(p[B])) > 0.5": (0, EITHER),
    "bf(p[A] != p[B]) > 3": (EITHER, EITHER),
    "bf(p[B] > mean(p[A])) > 3": (EITHER, EITHER),
    "sd(p[A]) < 0.1": (EITHER, 0),
    "hB[low] > 0": (EITHER, EITHER),
}


@pytest.mark.parametrize("rule", DIRECTIONS)
def test_directions_come_from_the_structure(rule):
    assert evaluator_of(rule).monotonicity.ways == DIRECTIONS[rule]


@pytest.mark.parametrize("prior", ["jeffreys", "0.5 * beta(30, 5) + 0.5 * beta(3, 40)"])
@pytest.mark.parametrize("rule", [r for r, ways in DIRECTIONS.items() if EITHER not in ways])
def test_the_search_finds_the_boundary_of_the_whole_square(rule, prior):
    evaluator, size = evaluator_of(rule, prior), 30
    successes = np.indices((size + 1, size + 1), dtype=float).reshape(2, -1)
    verdicts = evaluator.verdicts(
        OutcomeBatch(np.full(successes.shape[1], float(size)), successes)
    )[0]
    search = BoundarySearch(evaluator, [Box(size, range(size + 1), range(size + 1))], least=1)
    met = np.arange(size + 1) >= search.steps()[0][:, None]
    assert (met[:, :: -1 if search.falling else 1].ravel() == (verdicts == 1)).all()


@pytest.mark.parametrize(
    ("rule", "prior"),
    [
        ("P(p[B] - p[A] > 0.01) > 0.9", "0.9 * beta(3000, 7000) + 0.1 * beta(1, 1)"),
        ("mean(max(p[A] - p[B], 0)) < 0.0005", "beta(1, 1)"),
        ("P(p[B] / p[A] > 1.1) > 0.8", NORMAL),
    ],
)
def test_rows_between_knots_have_the_step_that_a_search_would_find(rule, prior):
    evaluator, box = evaluator_of(rule, prior), Box(5000, range(1200, 1900), range(1000, 2400))
    (steps,) = BoundarySearch(evaluator, [box], least=1).steps()
    for shift in (-1, 0):
        successes = np.array([box.rows, box.columns[0] + steps + shift], dtype=float)
        assert (
            evaluator.verdicts(OutcomeBatch(np.full(700, 5000.0), successes))[0] == shift + 1
        ).all()


@pytest.mark.parametrize(
    ("rule", "prior", "size"),
    [
        ("P(p[A] > 0.3) * P(p[B] > 0.2) > 0.4875", "beta(1, 1)", 951),
        ("mean(max(p[A] - p[B], 0)) < 0.001", "0.5 * point(0.3) + 0.5 * beta(1, 1)", 548),
    ],
)
def test_no_chord_is_trusted_where_the_boundary_bends_fast_or_leaves_the_box(rule, prior, size):
    evaluator, counts = evaluator_of(rule, prior), np.arange(size + 1)
    (steps,) = BoundarySearch(
        evaluator, [Box(size, range(size + 1), range(size + 1))], least=1
    ).steps()
    for shift in (-1, 0):
        successes = np.array([counts, steps + shift], dtype=float)
        successes = successes[:, (successes[1] >= 0) & (successes[1] <= size)]
        verdicts = evaluator.verdicts(
            OutcomeBatch(np.full(successes.shape[1], float(size)), successes)
        )[0]
        assert (verdicts == shift + 1).all()


@pytest.mark.parametrize(
    ("rule", "box"),
    [
        ("P(0.49 < p < 0.51) > 0.3", Box(400, range(1), range(401))),
        ("h[high] - h[low] < 0.05", Box(1500, range(1), range(1501))),
        ("sd(p) <= 0.004", Box(300, range(1), range(301))),
        ("bf(p[A] != p[B]) > 3", Box(200, range(201), range(201))),
        ("P(abs(p[B] - p[A]) < 0.1) > 0.8", Box(150, range(20, 50), range(15, 60))),
    ],
)
def test_interpolation_gives_the_verdict_that_each_outcome_would(rule, box):
    evaluator = evaluator_of(rule)
    arms = len(evaluator.one_by_one.design.parameters)
    successes = np.reshape(np.meshgrid(box.rows, box.columns, indexing="ij"), (2, -1))[-arms:]
    want = evaluator.verdicts(OutcomeBatch(np.full(box.area, float(box.size)), successes * 1.0))[0]
    found = np.concatenate([each for _, each in verdicts_over(evaluator, [box, box], 1000)])
    assert set(want) == {0, 1}
    assert (found == np.tile(want, 2)).all()
