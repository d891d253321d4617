"""Planning a study: how often its decision rule is met, over the data that could come."""

import math
from dataclasses import dataclass

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import Problems, clip, listing, located
from runner.core.parameter import Element
from runner.core.rounding import stated_error
from runner.kinds import Context
from runner.planning.design import PlanDesign, read_design
from runner.planning.enumeration import Enumerated, Enumeration
from runner.planning.least import least_size, reaches
from runner.planning.questions import answer_from_plan, usable_in_rule
from runner.planning.rule import named_in, questions_on_data, read_rule
from runner.results.analysis import AnalysisResult
from runner.results.plan import PlanResult
from runner.spec import Analysis
from runner.spec.references import references

# The results state an error of 0 for numbers that are good to this relative error.
_EXACT = 1e-9
# Outcomes that are too close to call earn a note once their probability could show in a report.
_MIN_NOTED_DOUBT = 1e-6


@dataclass(frozen=True)
class StudyPlan:
    """A study that is yet to be run, whose results are how often its rule would be met."""

    analysis: Analysis
    context: Context

    def check(self) -> None:
        """Raise every problem that can be found without enumerating the outcomes."""
        problems = Problems()
        with problems.collecting():
            _enumeration(self.analysis, self.context)
        with problems.collecting():
            answer_from_plan(self.analysis, None)
        problems.raise_any()

    def result(self) -> AnalysisResult:
        """Enumerate the outcomes, and return how often the rule is met under each truth."""
        analysis, enumeration = self.analysis, _enumeration(self.analysis, self.context)
        with located(analysis.settings["decide"].position):
            found = enumeration.run()
        design = enumeration.design
        plan, notes = _plan_result(analysis, design, found), _notes(design, found)
        for truth, size in plan.enough.items():
            plan.least[truth] = size and least_size(design, enumeration.rule, truth, size)
        if unused := [name for name in questions_on_data(analysis) if name not in plan.definitions]:
            notes.append(
                f"`decide` does not use {listing(unused)}, and a plan has no data to answer it "
                "from."
            )
        return AnalysisResult(
            kind=analysis.kind,
            title=analysis.title,
            level=analysis.level,
            prior={
                "p" if label is None else Element("p", label): stated.described()
                for label, stated in design.priors.items()
            },
            method="enumeration",
            log_evidence=math.nan,
            parameters={},
            **answer_from_plan(analysis, plan)._asdict(),
            plan=plan,
            notes=notes,
        )


def build(analysis: Analysis, context: Context) -> StudyPlan:
    """Return the plan of an analysis of the kind `plan`."""
    return StudyPlan(analysis, context)


def _plan_result(analysis: Analysis, design: PlanDesign, found: Enumerated) -> PlanResult:
    settings = analysis.settings
    curves = dict(zip(design.truths, found.probabilities, strict=True))
    exact = (found.errors <= _EXACT * found.probabilities).all()
    return PlanResult(
        rule=settings["decide"].text.strip(),
        definitions=_definitions(analysis),
        power=design.power,
        groups=design.labels,
        further=bool(references(settings.changed({"truths": None}))),
        truths={name: truth.written for name, truth in design.truths.items()},
        trials=design.sizes.tolist(),
        probability={name: curve.tolist() for name, curve in curves.items()},
        boundary=None if design.labels else found.boundary,
        enough={name: _enough(design, curve) for name, curve in curves.items()},
        error=0.0 if exact else stated_error(float(found.errors.max()), 0.0),
    )


def _enumeration(analysis: Analysis, context: Context) -> Enumeration:
    design = read_design(analysis.settings, context)
    rule = read_rule(analysis, design, usable_in_rule(analysis))
    with located(analysis.settings["decide"].position):
        enumeration = Enumeration(design, rule)
    with located(analysis.settings["trials"].position):
        enumeration.check_limits()
    return enumeration


def _definitions(analysis: Analysis) -> dict[str, str]:
    used = named_in(analysis.settings["decide"].expression())
    for name, formula in reversed(list(analysis.ask.items())):
        used |= named_in(formula.tree) if name in used else set()
    return {name: formula.source for name, formula in analysis.ask.items() if name in used}


def _enough(design: PlanDesign, curve: Array) -> int | None:
    short = np.flatnonzero(~reaches(curve, design.power))
    first = short[-1] + 1 if short.size else 0
    return int(design.sizes[first]) if first < curve.size else None


def _notes(design: PlanDesign, found: Enumerated) -> list[str]:
    notes = []
    if (doubt := found.doubts.max()) > _MIN_NOTED_DOUBT:
        notes.append(
            f"Some outcomes, with a total probability of up to {doubt:.2g}, are within numerical "
            "error of the rule's threshold. They count as not meeting the rule, as in `expect`, "
            "and are included in the stated error. A slightly different threshold would avoid "
            "this."
        )
    for name, curve, errors in zip(design.truths, found.probabilities, found.errors, strict=True):
        if _enough(design, curve - errors) != _enough(design, curve + errors):
            notes.append(
                f"Under `{clip(name)}`, the power at one sample size is within numerical error of "
                "the target, so the required sample size is uncertain."
            )
    return notes
