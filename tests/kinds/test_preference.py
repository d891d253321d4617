"""The kind `preference`, against a grid. The votes are invented."""

import numpy as np
import pytest
from scipy import special

import runner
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
