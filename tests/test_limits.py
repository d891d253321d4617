"""Each limit is refused by its name, and a spec that only reaches it is served."""

import pytest

import runner
from runner.spec import read_study
from runner.spec.limits import check_extent
from runner.spec.nodes import Source

PROPORTION = "analyses:\n  a:\n    kind: proportion\n"
COIN = PROPORTION + "    data: {successes: 4, trials: 10}\n"
MODEL = """\
analyses:
  a:
    kind: model
    parameters: {x: "normal(0, 1)", y: "normal(0, 1)", z: "normal(0, 1)"}
"""


@pytest.fixture
def spec(tmp_path):
    def written(text):
        (tmp_path / "counts.csv").write_text("k,n,huge\n4,10,2000000000000000\n")
        (tmp_path / "study.yaml").write_bytes(text.encode())
        return tmp_path / "study.yaml"

    return written


def refusal(path):
    with pytest.raises(runner.SpecError) as refused:
        runner.run(path)
    assert str(refused.value).startswith(f"{path}:")
    return str(refused.value)


def mean_of_p(path):
    return runner.run(path)["analyses"]["a"]["parameters"]["p"]["mean"]


def listed(item, times):
    return "[" + ", ".join([item] * times) + "]"


def test_the_size_of_a_spec(spec):
    assert mean_of_p(spec(COIN.ljust(10_000_000, "#"))) == pytest.approx(5 / 12)
    assert "size limit of 10 MB" in refusal(spec(COIN.ljust(10_000_001, "#")))


def test_the_size_of_a_dict():
    with pytest.raises(runner.SpecError, match="size limit of 10 MB"):
        runner.load({"text": "x" * 10_000_000})


def nested(levels, core="1"):
    return "[" * levels + core + "]" * levels


@pytest.mark.parametrize(
    ("reaching", "past", "words"),
    [
        (nested(49), nested(50), "50 levels"),
        (nested(50, ""), nested(100_000, ""), "50 levels"),
        (
            f"- &a {nested(24)}\n- &b [*a]\n- {nested(23, '*b')}",
            f"- &a {nested(24)}\n- &b [*a]\n- {nested(24, '*b')}",
            "50 levels",
        ),
        (
            # The list, and 999 times a list of 1,000.
            f"- &a {listed('1', 1000)}\n" + "- *a\n" * 998,
            f"- &a {listed('1', 1000)}\n" + "- *a\n" * 998 + "- 1",
            "1,000,000 nodes",
        ),
        (
            f"- &a {'x' * 100_000}\n" + "- *a\n" * 99,
            f"- &a [{'x' * 100_000}]\n" + "- *a\n" * 100,
            "aliases written out, the spec is past the size limit of 10 MB",
        ),
    ],
    ids=["nesting", "deep nesting", "nesting by aliases", "nodes", "text by aliases"],
)
def test_the_extent_of_a_spec(spec, reaching, past, words):
    check_extent(reaching, Source("study.yaml", []))
    assert words in refusal(spec(past))


@pytest.mark.parametrize("holder", ["{}", "{{<<: {}}}"])
def test_an_alias_bomb(spec, holder):
    layers = (f"k{i + 1}: &k{i + 1} {holder.format(listed(f'*k{i}', 9))}\n" for i in range(30))
    assert "1,000,000 nodes" in refusal(spec("k0: &k0 {a: 1}\n" + "".join(layers)))


def test_variants(spec):
    def varied(priors, levels):
        return spec(
            f"{COIN}    vary:\n      prior: {[f'beta({n + 1}, 1)' for n in range(priors)]}\n"
            f"      level: {[(50 + n) / 100 for n in range(levels)]}\n"
        )

    assert len(runner.load(varied(100, 10)).analyses["a"].variants) == 1000
    assert "1,001 variants, past the limit of 1,000" in refusal(varied(91, 11))


def test_variants_that_aliases_repeat(spec):
    varied = f"  a: &a {{kind: rate, vary: {{level: {listed('0.9', 1000)}}}}}\n"
    copies = "".join(f"  a{n}: *a\n" for n in range(100))
    assert "limit of 100,000 in all" in refusal(spec(f"analyses:\n{varied}{copies}"))


def test_more_variants_than_can_be_written_out(spec):
    keys = "".join(f"      k{n}: {listed('1', 10)}\n" for n in range(5000))
    assert "past the limit of 1,000" in refusal(spec(f"{COIN}    vary:\n{keys}"))


def on_a_grid(*sizes):
    ranges = (f"{{from: -3, to: 3, points: {size}}}" for size in sizes)
    return MODEL + "    grid: {{x: {}, y: {}, z: {}}}".format(*ranges)


@pytest.mark.parametrize(
    ("reaching", "past", "words"),
    [
        (
            COIN + "    grid: {p: {from: 0, to: 1, points: 1e8}}",
            COIN + "    grid: {p: {from: 0, to: 1, step: 1e-8}}",
            "limit of 100,000,000 grid points",
        ),
        (on_a_grid(1000, 1000, 100), on_a_grid(1000, 1000, 101), "100,000,000 grid points"),
        (on_a_grid(2, 2, 2.5e7), on_a_grid(1e15, 1e15, 1e15), "100,000,000 grid points"),
        (
            COIN + "    method: rejection\n    draws: 1e7",
            COIN + "    method: rejection\n    draws: 10000001",
            "limits of 100 and 10,000,000",
        ),
    ],
    ids=["grid", "grid of three", "huge grid", "draws"],
)
def test_the_effort_asked_for(spec, reaching, past, words):
    runner.load(spec(reaching))
    assert words in refusal(spec(past))


@pytest.mark.parametrize(
    "analysis",
    [
        "kind: proportion, data: {successes: 4, trials: 1000000000000001}",
        "kind: proportion, data: {successes: [4, 4], trials: [9e14, 9e14]}",
        "kind: proportion, data: {file: counts.csv, successes: k, trials: huge}",
        "kind: proportion, ask: {q: mean(predict(2e15))}",
        "kind: model, parameters: {r: exponential(1)}, likelihood: k ~ poisson(r), data: {k: 2e15}",
        "kind: rate, data: {events: 2e15}",
        "kind: categories, data: {counts: {x: 2e15, y: 1}}",
        "kind: mean, data: {mean: 1, sd: 1, n: 2e15}",
        "kind: effect, data: {t: 1, n: 2e15}",
        "kind: hypotheses, hypotheses: {x: {likelihood: {h: 0.5}}}, observed: {h: 2e15}",
    ],
)
def test_a_count_past_the_limit(spec, analysis):
    assert "limit of 1e15" in refusal(spec(f"analyses: {{a: {{{analysis}}}}}"))


def test_a_count_at_the_limit(spec):
    mean = mean_of_p(spec(PROPORTION + "    data: {successes: 4e14, trials: 1e15}"))
    assert mean == pytest.approx(0.4, rel=1e-12)


@pytest.mark.parametrize(("trials", "draws"), [(100_001, 10_000), (101, 10_000_000), (1e15, 100)])
def test_rejection_that_needs_too_many_simulations(spec, trials, draws):
    # Under a uniform prior, one simulation in `trials + 1` matches.
    data = f"    data: {{successes: 4, trials: {trials}}}\n"
    text = f"{PROPORTION}{data}    method: rejection\n    draws: {draws}"
    assert "past the limit of 1e9" in refusal(spec(text))


def test_rejection_counts_the_simulations_of_all_groups(spec):
    data = "    data: {by: [A, B, C], successes: [1, 2, 3], trials: [5e4, 5e4, 5e4]}\n"
    assert "past the limit of 1e9" in refusal(spec(f"{PROPORTION}{data}    method: rejection"))


EXPRESSIONS = {
    "tower": ("9^9^9^9", "limit of 1e308"),
    "brackets": ("(" * 5000 + "1" + ")" * 5000, "limit of 50 levels"),
    "calls": ("abs(" * 3000 + "1" + ")" * 3000, "limit of 50 levels"),
    "signs": ("-" * 5000 + "1", "limit of 50 levels"),
    "sum": ("1" + "+1" * 5000, "limit of 200 operations"),
    "chains in chains": ("(1<" * 20 + "1" + "<1)" * 20, "limit of 20,000 symbols"),
}
PLAN = "analyses:\n  a:\n    kind: plan\n    trials: 10\n"
PLACES = {
    "level": COIN + '    level: "@"',
    "prior": COIN + '    prior: "beta(@, 1)"',
    "ask": COIN + '    ask: {q: "P(p > @)"}',
    "expect": COIN + '    expect: "mean(p) < @"',
    "text": COIN + '    text: "{{ @ }}"',
    "study text": COIN + 'text: "{{ @ }}"',
    "grid": COIN + '    grid: {p: [0.5, "@"]}',
    "vary": COIN + '    vary: {prior: ["beta(@, 1)"]}',
    "data": PROPORTION + '    data: {successes: "@", trials: 5}',
    "where": PROPORTION + '    data: {file: counts.csv, successes: k, trials: n, where: "k < @"}',
    "parameters": 'analyses: {a: {kind: model, parameters: {x: "normal(@, 1)"}}}',
    "derived": MODEL + '    derived: {d: "x + @"}',
    "likelihood": MODEL + '    likelihood: "w ~ normal(x + @, 1)"\n    data: {w: 1}',
    "hypotheses": 'analyses: {a: {kind: hypotheses, hypotheses: {x: {likelihood: "@"}}}}',
    "decide": PLAN + '    decide: "P(p > 0.2) > @"\n    truths: {t: 0.3}',
    "truths": PLAN + '    decide: P(p > 0.2) > 0.9\n    truths: {t: "@"}',
}


@pytest.mark.parametrize("place", PLACES)
def test_an_expression_past_a_limit(spec, place):
    for expression, words in EXPRESSIONS.values():
        assert words in refusal(spec(PLACES[place].replace("@", expression)))


@pytest.mark.parametrize("quantity", ["abs(" * 48 + "p" + ")" * 48, "p" + " + 0" * 190], ids=len)
def test_an_expression_just_within_the_limits(spec, quantity):
    results = runner.run(spec(f"{COIN}    ask:\n      q: mean({quantity})"))
    assert results["analyses"]["a"]["answers"]["q"]["value"] == pytest.approx(5 / 12)


@pytest.mark.parametrize(
    "line",
    [
        "  a: {kind: rate}\n",
        "  a@: {kind: rate, prio: 1}\n",
        "  a@: {kind: rat}\n",
        "  a@: !rate {}\n",
        "  a@: {kind: rate, prior: posterior(b@)}\n",
        "  a@: {kind: rate, prior: posterior(a@)}\n",
    ],
)
def test_reading_stops_at_many_problems(spec, line):
    text = "analyses:\n" + "".join(line.replace("@", str(n)) for n in range(150))
    with pytest.raises(runner.SpecError, match="limit of 100 problems") as refused:
        read_study(spec(text))
    assert len(refused.value.problems) == 101


def rows(count, repeats=1, **columns):
    """A table whose `g` has `count` labels. Each of `columns` is a function of the row's number."""
    columns |= {"g": lambda n: f"g{n % count}", "y": lambda n: n * n % 17, "k": lambda n: n % 2}
    return [list(columns)] + [[f(n) for f in columns.values()] for n in range(count * repeats)]


def powers(count):
    return " + ".join(f"I(x^{n + 1})" for n in range(count))


ALONG = rows(20, 5, x=lambda n: 1 + n % 7 / 100)
# By the words that name the limit: the kind and its settings, the roles, and the rows.
TOO_LARGE = {
    "10,000 values": ("proportion, for_each: g", "outcome: k", lambda: rows(10_001)),
    "1,000 groups": ("proportion, control: g0", "outcome: k, by: g", lambda: rows(1001)),
    "10,000 groups": ("quantile, at: 0.5", "value: y, by: g", lambda: rows(10_001)),
    "10,000 cells": ("contingency", "row: g, column: k, count: 1", lambda: rows(5001, 2)),
    "1,000 items": (
        "preference",
        "first: g, second: x, winner: g",
        lambda: rows(1000, x=lambda _: "other"),
    ),
    "1,024 models": (f"anova, formula: y ~ {powers(11)}", "", lambda: ALONG),
    "400 effects": ("anova, formula: y ~ g", "", lambda: rows(402, 3)),
    "1,000 columns": ("regression, formula: y ~ g", "", lambda: rows(1001, 2)),
    "limit of 40": (f"regression, formula: y ~ ({powers(40)} | g)", "", lambda: ALONG),
    "to 100": ("regression, formula: x ~ k, family: ordinal", "", lambda: rows(101, x=int)),
    "20,000,000": (
        "regression, formula: y ~ k",
        "count: x",
        lambda: rows(20, x=lambda _: 1_000_001),
    ),
}


@pytest.mark.parametrize("words", TOO_LARGE)
def test_data_past_the_limit_of_a_kind(spec, words):
    settings, roles, table = TOO_LARGE[words]
    path = spec(f"analyses: {{a: {{kind: {settings}, data: {{file: d.csv, {roles}}}}}}}")
    path.with_name("d.csv").write_text("\n".join(",".join(map(str, row)) for row in table()))
    assert words in refusal(path)
