"""The kind `preference`, against a grid. The votes are invented."""

import numpy as np
import pytest
from scipy import special, stats

import runner
from runner.distributions.continuous import Normal, Uniform
from runner.kinds.preference_target import StrengthsTarget
from runner.kinds.regression.families.discrete import BinomialResponse
from runner.report import findings
from tests.studies import analyse, refused

VOTES = {
    ("a", "b", "a"): 6,
    ("b", "a", "b"): 2,
    ("b", "a", "tie"): 3,
    ("b", "c", "b"): 5,
    ("c", "b", "c"): 3,
    ("a", "c", "a"): 4,
}


def data(votes):
    rows = [vote for vote, count in votes.items() for _ in range(count)]
    return dict(zip(("first", "second", "winner"), map(list, zip(*rows, strict=True)), strict=True))


def test_strengths_and_ranks_match_a_grid():
    # Under equal normal priors, the strengths less their mean have the same density on their plane.
    a, b = (each.ravel() for each in np.meshgrid(*np.linspace([-6, -6.01], [6, 6.01], 700).T))
    strength = {"a": a, "b": b, "c": -a - b}
    logs = -sum(x**2 for x in strength.values()) / 8
    for (first, second, winner), count in VOTES.items():
        share, lead = {first: 1, second: 0, "tie": 0.5}[winner], strength[first] - strength[second]
        logs += count * (share * special.log_expit(lead) + (1 - share) * special.log_expit(-lead))
    weights = special.softmax(logs)
    found = analyse("preference", data=data(VOTES), draws=50_000)
    for label, x in strength.items():
        summary, rank = found["parameters"][f"strength[{label}]"], found["ranks"][label]
        assert summary["error"] < 0.06
        assert summary["mean"] == pytest.approx(weights @ x, abs=summary["error"])
        assert summary["sd"] == pytest.approx(
            np.sqrt(weights @ (x - weights @ x) ** 2), abs=summary["error"]
        )
        within = np.bincount(sum(other > x for other in strength.values()), weights).cumsum()
        assert rank["first"] == pytest.approx(within[0], abs=rank["first_error"] + 1e-3)
        ends = 1 + np.searchsorted(within, [0.025, 0.975])
        assert rank["eti"] == pytest.approx(ends.tolist(), abs=rank["error"])
    assert found["checks"]["sensitivity"]["tables"]
    assert found["groups"]["totals"]["a"] == {"wins": 11.5, "votes": 15}


def test_many_items_match_the_integral_of_each_separate_pair():
    # Items that meet only in separate pairs have a posterior with one integral for each pair.
    records = [(1 + pair % 5, pair % 3) for pair in range(70)]
    votes = {}
    for pair, (won, lost) in enumerate(records):
        votes |= {(f"a{pair}", f"b{pair}", f"{x}{pair}"): n for x, n in (("a", won), ("b", lost))}
    ask = {f"lead{k}": f"mean(strength[a{k}] - strength[b{k}])" for k in (0, 4, 68)}
    found = analyse("preference", data=data(votes), ask=ask)
    lead, step = np.linspace(-25, 25, 2001, retstep=True)
    joint = [
        stats.norm.pdf(lead, 0, 8**0.5) * stats.binom.pmf(won, won + lost, special.expit(lead))
        for won, lost in records
    ]
    assert found["log_evidence"] == pytest.approx(
        np.log(np.sum(joint, axis=1) * step).sum(), abs=found["log_evidence_error"]
    )
    for name, answer in found["answers"].items():
        want = np.average(lead, weights=joint[int(name.removeprefix("lead"))])
        assert answer["error"] < 0.1
        assert answer["value"] == pytest.approx(want, abs=answer["error"])


@pytest.mark.parametrize(
    ("prior", "reference"),
    [(Normal(1, 2), stats.norm(1, 2)), (Uniform(-3, 4), stats.uniform(-3, 7))],
)
def test_the_sparse_target_has_the_density_of_the_model_and_its_gradient(prior, reference):
    rng, size = np.random.default_rng(0), 150
    pairs, wins = np.array(np.triu_indices(size, 1))[:, ::20], rng.integers(0, 6, 559)
    family = BinomialResponse(wins, trials=np.full(wins.size, 5.0))
    target = StrengthsTarget.of(family, pairs, size, prior)
    z, steps = rng.standard_normal((size, 1)), 1e-5 * np.eye(size)
    (strengths,) = target.values(z)["b"]
    jacobian = (target.values(z + steps)["b"] - target.values(z - steps)["b"]) / 2e-5
    chances = special.expit(strengths[pairs[0]] - strengths[pairs[1]])
    want = stats.binom.logpmf(wins, 5, chances).sum() + reference.logpdf(strengths).sum()
    assert target.log_density(z) == pytest.approx(want + np.linalg.slogdet(jacobian)[1], abs=1e-6)
    slopes = (target.log_density(z + steps) - target.log_density(z - steps)) / 2e-5
    assert target.gradient(z)[:, 0] == pytest.approx(slopes, abs=1e-6)


def test_a_file_gives_a_leaderboard_with_notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["a,b,a"] * 30 + ["a,c,Tie", "c,a,a", "a,a,a", "x,y,x"]
    (tmp_path / "votes.csv").write_text("\n".join(["l,r,w", *rows]))
    roles = {"file": "votes.csv", "first": "l", "second": "r", "winner": "w"}
    results = runner.run({"analyses": {"a": {"kind": "preference", "data": roles}}})
    (found,) = findings(results)
    assert "Of 5 items, a is first" in found.sentence
    assert "1 of the 34" in found.notes[0]
    assert "links `x`, `y` to `a`" in found.notes[1]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"data": data({("a", "b", "c"): 1})}, "which is neither"),
        ({"data": data({("a", "tie", "tie"): 1})}, "can't be distinguished from ties"),
        ({"data": data({("Ada", "b", "b"): 1, ("b", "ada", "b"): 1})}, "Spell them alike"),
        ({"data": data({("a", "a", "a"): 1})}, "two different items"),
        ({"data": data(VOTES), "prior": "flat"}, "proper and continuous"),
    ],
)
def test_mistakes_are_refused(settings, words):
    assert words in refused("preference", **settings)


def test_a_winner_may_be_named_by_its_column(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [
        f"{first},{second},{ {first: 'left', second: 'right'}.get(winner, winner) }\n" * count
        for (first, second, winner), count in VOTES.items()
    ]
    (tmp_path / "votes.csv").write_text("left,right,won\n" + "".join(lines))
    named = {"file": "votes.csv", "first": "left", "second": "right", "winner": "won"}
    found, plain = (analyse("preference", data=each) for each in (named, data(VOTES)))
    assert found["parameters"] == plain["parameters"]
