"""A Methods paragraph, a results sentence and their references, to paste into a paper.

A kind may name its model and cite its sources, as a `MethodsText`. Everything else follows from
fields that all kinds share.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from runner.core.lists import joined
from runner.report.blocks import Block, Facts, Heading, Paragraph
from runner.report.inline import Inline, code, concatenated, listed, rich, with_code
from runner.report.markup import in_sentence
from runner.report.numbers import counted, format_level
from runner.report.sections.checks import method_in_words
from runner.report.sections.plans import rule_in_words
from runner.report.view import AnalysisView
from runner.results.analysis import AnalysisResult
from runner.results.plan import PlanResult

# The works that these sentences may cite, by the words that cite them.
_WORKS = {
    "Gelman et al., 2013": (
        "Gelman, A., Carlin, J. B., Stern, H. S., Dunson, D. B., Vehtari, A., & Rubin, D. B. "
        "(2013). Bayesian data analysis (3rd ed.). CRC Press."
    ),
    "Jeffreys, 1961": (
        "Jeffreys, H. (1961). Theory of probability (3rd ed.). Oxford University Press."
    ),
    "Kass & Raftery, 1995": (
        "Kass, R. E., & Raftery, A. E. (1995). Bayes factors. Journal of the American Statistical "
        "Association, 90(430), 773–795."
    ),
    "Kruschke, 2021": (
        "Kruschke, J. K. (2021). Bayesian analysis reporting guidelines. Nature Human Behaviour, "
        "5(10), 1282–1291."
    ),
    "Neal, 2011": (
        "Neal, R. M. (2011). MCMC using Hamiltonian dynamics. In S. Brooks, A. Gelman, G. L. "
        "Jones, & X.-L. Meng (Eds.), Handbook of Markov chain Monte Carlo (pp. 113–162). Chapman & "
        "Hall/CRC."
    ),
    "O'Hagan et al., 2005": (
        "O'Hagan, A., Stevens, J. W., & Campbell, M. J. (2005). Assurance in clinical trial "
        "design. Pharmaceutical Statistics, 4(3), 187–201."
    ),
}
# A paragraph has no room for more priors than these.
_MAX_PRIORS = 20
# The checks that a paper mentions, by their keys in the results.
_CHECKS = {"sensitivity": "sensitivity to the prior", "fit": "the model's fit to the data"}
# A paper spells out what a headline leaves to the rest of the report.
_IN_FULL = (
    (r"\(([0-9.]+%) interval ", r"(\1 credible interval "),
    (r"\bwith ([0-9.]+% )?probability\b", r"with \1posterior probability"),
    (r"\bby ([^ ]+) to 1\b", r"by a Bayes factor of \1"),
)


def for_a_paper(
    analysis: AnalysisView, sentence: str, versions: Mapping[str, str]
) -> Iterator[Block]:
    """Yield the text for a paper, given the finding's sentence. A prior alone has none."""
    result = analysis.result
    if not (sentence and (result.data or result.hypotheses or result.plan)):
        return
    software = f"We used Posterity {versions.get('posterity', '')}".rstrip() + "."
    said = [*(_of_plan(result, result.plan) if result.plan else _of_fit(analysis)), software]
    methods = concatenated([part for each in said for part in (" ", each)][1:])
    for pattern, full in () if result.plan else _IN_FULL:
        sentence = re.sub(pattern, full, sentence)
    own = result.methods.references if result.methods else []
    # A kind may cite one of these works too, in a form of its own.
    cited = {_authors_and_year(work): work for key, work in _WORKS.items() if key in str(methods)}
    works = sorted((cited | {_authors_and_year(work): work for work in own}).values())
    entries: dict[str, Sequence[Any]] = {
        "Methods": [methods],
        "Results": [sentence],
        "References": works,
    }
    yield Heading("For a paper")
    yield Facts({term: list(map(Paragraph, texts)) for term, texts in entries.items() if texts})


def _authors_and_year(work: str) -> str:
    return work.partition(").")[0]


def _of_plan(result: AnalysisResult, plan: PlanResult) -> Iterator[Inline]:
    yield rich(t"The decision rule was {rule_in_words(plan)}.")
    yield from _priors(result)
    written = [
        each if isinstance(each, str) else " ".join(each.values()) for each in plan.truths.values()
    ]
    yield (
        "For each sample size and each scenario, we summed the binomial probabilities of the "
        "outcomes that would meet the rule, with no simulation."
    )
    if any(re.search(r"[a-z]\(", each) for each in written):
        yield (
            "Where a scenario was a distribution, we averaged over it to obtain the assurance "
            "(O'Hagan et al., 2005)."
        )
    yield f"The target probability was {format_level(plan.power)}."


def _of_fit(analysis: AnalysisView) -> Iterator[Inline]:
    result = analysis.result
    if result.methods:
        yield with_code(result.methods.text)
    elif model := result.checks.get("model"):
        yield "We used a Bayesian model (Gelman et al., 2013)."
        yield with_code(model.summary)
        lines = [line for line in model.code if line.partition(" ~ ")[0] not in result.prior]
        if lines and not result.hypotheses:
            yield rich(t"In symbols, {listed(map(code, lines), len(lines))}.")
    reading = result.data.reading if result.data else None
    if reading and reading.where:
        yield rich(t"We kept the rows that met {code(reading.where)}.")
    if reading and reading.rows_dropped:
        yield f"We excluded {counted(reading.rows_dropped, 'row')} with missing values."
    yield from _priors(result)
    source = " (Neal, 2011)" * (result.method == "hmc")
    yield f"The posterior was computed {in_sentence(method_in_words(result))}{source}."
    if result.parameters:
        yield (
            f"Unless stated otherwise, we report posterior medians with {analysis.level} "
            "equal-tailed credible intervals."
        )
    factors = (each.type.endswith("bayes_factor") for each in result.answers.values())
    if result.odds or result.widths or any(factors):
        yield "Hypotheses were compared by Bayes factors (Kass & Raftery, 1995)."
    made = {
        key: each for key, each in result.checks.items() if key in _CHECKS and each.ok is not None
    }
    if made:
        yield f"We checked {joined([_CHECKS[key] for key in made])} (Kruschke, 2021)."
        yield from (with_code(each.summary) for each in made.values() if not each.ok)


def _priors(result: AnalysisResult) -> Iterator[Inline]:
    if result.hypotheses:
        priors = [f"{each.prior:.3g} for “{name}”" for name, each in result.hypotheses.items()]
        yield f"The prior probabilities were {joined(priors)}."
    stated = [
        code(f"{name} ~ {each.written}") + " (Jeffreys, 1961)" * (each.written == "jeffreys")
        for name, each in result.prior.items()
    ]
    if stated:
        default = "default " * all(each.default for each in result.prior.values())
        verb = "priors were" if len(stated) > 1 else "prior was"
        yield rich(t"The {default}{verb} {listed(stated, _MAX_PRIORS)}.")
