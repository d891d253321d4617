"""The rule in `decide`, with the names from `ask` written out, split into its comparisons."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice

from runner.core.errors import Problems, located, refusal
from runner.core.parameter import Element, parameter_of
from runner.language import (
    Binary,
    Call,
    Expr,
    Name,
    Number,
    Text,
    Unary,
    children,
    is_condition,
    names_in,
    rewrite,
    walk,
)
from runner.language.linear import ONE, fixed_value
from runner.planning.design import PlanDesign
from runner.planning.monotonicity import MonotonicityRules
from runner.questions.evaluator import QuestionEvaluator
from runner.questions.formulas import answer_asked
from runner.questions.vocabulary import arguments_of, is_question
from runner.spec import Analysis
from runner.spec.study import Formula

# Writing names out can double a rule at each step, and every term is evaluated for each outcome.
MAX_TERMS = 300


@dataclass(frozen=True)
class DecisionRule:
    """The condition in `decide`, as its distinct comparisons and the logic that joins them."""

    clauses: list[Expr]
    # Joins the verdicts `#0`, `#1` ... of the clauses: 1 met, 0 not met, 1/2 too close to call.
    logic: Expr
    monotonicity: MonotonicityRules
    level: float


def named_in(tree: Expr) -> set[str]:
    """Return the answers that a tree may be naming, whole or by one end of an interval."""
    keys = [*names_in(tree), *(node.value for node in walk(tree) if isinstance(node, Text))]
    return {name for key in keys for name in (key, parameter_of(key))}


def questions_on_data(analysis: Analysis) -> dict[str, Formula]:
    """Return the entries of `ask` that have a value only once the data are in."""
    found: dict[str, Formula] = {}
    for name, formula in analysis.ask.items():
        if needs_data(formula.tree, found):
            found[name] = formula
    return found


def needs_data(tree: Expr, on_data: Mapping[str, Formula]) -> bool:
    """Say whether a tree asks a question of a posterior, itself or through a name in `on_data`."""
    return any(map(is_question, walk(tree))) or not named_in(tree).isdisjoint(on_data)


def read_rule(
    analysis: Analysis, design: PlanDesign, usable: Mapping[str, Formula]
) -> DecisionRule:
    """Check `decide` and split it into clauses. `usable` is the part of `ask` that it may name."""
    node, problems = analysis.settings["decide"], Problems()
    evaluator = QuestionEvaluator(
        design.model(0, [0] * len(design.parameters)), analysis.level, usable
    )
    answer_asked(usable, evaluator, problems)
    with problems.collecting(node.position):
        evaluator.gate(node.expression())
    problems.raise_any()
    speller = _Speller(design.parameters, analysis.level)
    for name, formula in usable.items():
        with located(formula.position):
            speller.trees[name] = speller.spelt_out(formula.tree)
    with located(node.position):
        clauses: list[Expr] = []
        logic = _logic(speller.spelt_out(node.expression()), clauses)
    monotonicity = MonotonicityRules(design.labels, design.parameters, speller.regions)
    return DecisionRule(clauses, logic, monotonicity, analysis.level)


class _Speller:
    """Puts each name's question in its place. The ends of an `eti` are quantiles."""

    def __init__(self, parameters: list[str], level: float) -> None:
        self.parameters, self.level = parameters, level
        self.trees: dict[str, Expr] = {}
        self.regions: dict[str, Call] = {}

    def spelt_out(self, tree: Expr) -> Expr:
        whole = rewrite(tree, lambda node: self._meaning(node, inside_question=False))
        if next(islice(walk(whole), MAX_TERMS, None), None):
            raise refusal(
                f"With its names written out, this is past the limit of {MAX_TERMS} terms in a "
                "plan's rule.",
                "Use a shorter rule.",
            )
        return whole

    def _meaning(self, node: Expr, inside_question: bool) -> Expr | None:
        if isinstance(node, Call) and node.function == "predict":
            size = rewrite(node.arguments[0], lambda each: self._meaning(each, True))
            return replace(node, arguments=(size, *node.arguments[1:]))
        if is_question(node) and not inside_question:
            return rewrite(node, lambda each: self._meaning(each, True))
        if not isinstance(node, Name | Text):
            return None
        key = node.key if isinstance(node, Name) else node.value
        if inside_question and key in self.parameters:
            return Name(key, source=node.source)
        if key in self.trees:
            return self.trees[key]
        assert isinstance(key, Element)
        name, end = key.parameter, key.label
        interval = self.trees[name]
        assert isinstance(interval, Call)
        estimand, *given = arguments_of(interval)
        level = fixed_value(given[0]) if given else self.level
        if interval.function == "hdi" or level is None:
            self.regions[name] = interval
            return Name(key, source=node.source)
        share = (1 - level) / 2 if end == "low" else (1 + level) / 2
        return Call("quantile", (estimand, Number(share)), source=node.source)


def _logic(tree: Expr, clauses: list[Expr]) -> Expr:
    if isinstance(tree, Unary) and tree.operator == "not" and is_condition(tree.operand):
        return Binary("-", ONE, _logic(tree.operand, clauses))
    if isinstance(tree, Binary) and is_condition(tree) and all(map(is_condition, children(tree))):
        sides = (_logic(tree.left, clauses), _logic(tree.right, clauses))
        return Call("min" if tree.operator == "and" else "max", sides)
    if tree not in clauses:
        clauses.append(tree)
    return Name(f"#{clauses.index(tree)}")
