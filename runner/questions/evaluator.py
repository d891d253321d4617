"""Evaluating `ask`, `expect` and `{{ }}`: questions, and arithmetic and conditions on answers."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from runner.core.errors import Position, SpecError, clip, located, refusal
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.parameter import Element, parameter_of
from runner.core.protocols import Fitted, is_sharp
from runner.language import Call, Expr, Name, Number, Text, check_calls, is_condition, rewrite
from runner.questions.answers import Answer, decided, propagated
from runner.questions.compiling import compile_question
from runner.questions.expressions import ExpressionEvaluator
from runner.questions.solving import Solver
from runner.questions.vocabulary import QUESTIONS, Scope, arguments_of, is_question
from runner.results.summaries import ExpectationResult


class AnswerEvaluator:
    """Evaluates arithmetic and conditions on named answers, carrying their errors through."""

    def __init__(self, asked: Collection[str], model: Model | None = None) -> None:
        """`asked` has every name in `ask`, whether or not it is answered yet."""
        self.asked = asked
        self.answers: dict[str, Answer] = {}
        self._model = model
        self._failures: dict[str, SpecError] = {}

    @property
    def words(self) -> Scope:
        """The names that an expression may use at this point."""
        return Scope(self._model, self.answers, self.asked)

    def ask(self, name: str, tree: Expr, position: Position | None = None) -> Answer:
        """Evaluate an entry of `ask`, and keep its answer for later expressions to name."""
        try:
            with located(position):
                self.answers[name] = self.answer(tree)
        except SpecError as error:
            self._failures[name] = error
            raise
        return self.answers[name]

    def answer(self, tree: Expr) -> Answer:
        """Evaluate one expression."""
        if isinstance(tree, Call) and is_question(tree):
            return self._question(tree)
        if isinstance(tree, Name) and tree.key in self.answers:
            return self.answers[tree.key]
        if isinstance(tree, Text) and tree.value in self.answers:
            return self.answers[tree.value]
        return self._computed(tree)[0]

    def _computed(self, tree: Expr) -> tuple[Answer, dict[str, Answer]]:
        """Evaluate arithmetic or a condition, and give the answers that went into it."""
        check_calls(tree, also=[*QUESTIONS, *self.words.calls, "shares", "model", "includes"])
        plain, inputs = self._with_inputs(tree, inside_question=False)
        check_calls(plain)
        estimates = {name: Estimate(each.value, each.error) for name, each in inputs.items()}
        if is_condition(tree):
            verdict = decided(plain, estimates)
            return Answer("condition", float(bool(verdict)), float(verdict is None)), inputs
        return Answer("number", *propagated(plain, estimates)), inputs

    def gate(self, tree: Expr, source: str = "") -> ExpectationResult:
        """Evaluate a gate. It passes only if it holds beyond the errors of its inputs."""
        named = isinstance(tree, Name) and self.answer(tree).type == "condition"
        if not (is_condition(tree) or named):
            raise refusal(
                f"`{clip(tree.source)}` is not a condition, so it can't pass or fail.",
                f"Compare it with a threshold, as in `{clip(tree.source)} > 0.95`.",
            )
        verdict, inputs = self._computed(tree)
        verdict = self.answer(tree) if named else verdict
        return ExpectationResult(
            condition=source or tree.source,
            passed=bool(verdict.value and not verdict.error),
            too_close=bool(verdict.error),
            values={name[1:]: each.result() for name, each in inputs.items()},
        )

    def _question(self, call: Call) -> Answer:
        raise refusal(
            f"`{clip(call.source)}` needs a posterior, and there is none here.",
            "Name the question under an analysis's `ask`, and use that name.",
        )

    def _with_inputs(self, tree: Expr, inside_question: bool) -> tuple[Expr, dict[str, Answer]]:
        """Return the tree with a name for each question or earlier answer, and their answers."""
        inputs = {}

        def named(node: Expr) -> Expr | None:
            if isinstance(node, Call) and node.function in self.words.calls:
                if inside_question:
                    return node if node.function == "predict" else None
                mend = f"Ask for a summary of it: `mean({node.source})` or `eti({node.source})`."
                raise refusal(
                    f"`{clip(node.source)}` has a distribution, and a single value is needed here.",
                    mend,
                )
            if isinstance(node, Text) and not inside_question:
                node = Name(node.value, source=node.source)
            if isinstance(node, Name):
                if inside_question and self.words.is_uncertain(node.key):
                    return None
                answer = self._earlier(node, inside_question)
            elif is_question(node):
                answer = self.answer(node)
            else:
                return None
            if not answer.is_number:
                raise refusal(
                    f"`{clip(node.source)}` is an interval, where one number belongs.",
                    "Name it in `ask` and use `name[low]` or `name[high]`, or use `quantile`.",
                )
            inputs[f"#{node.source}"] = answer
            return Name(f"#{node.source}", source=node.source)

        return rewrite(tree, named), inputs

    def _earlier(self, name: Name, inside_question: bool) -> Answer:
        key = name.key
        if key in self.answers:
            return self.answers[key]
        # What rests on a failed answer fails with the same problem, which is reported once.
        if failure := self._failures.get(parameter_of(key)):
            raise failure
        if isinstance(key, Element) and key.label in ("low", "high"):
            whole = self.answers.get(key.parameter)
            if whole and not whole.is_number:
                end = np.ravel(whole.value)[-(key.label == "high")]
                return Answer("number", float(end), whole.error)
        raise self.words.unknown(name, inside_question)


class QuestionEvaluator(AnswerEvaluator):
    """Evaluates one analysis's questions too. Without a fit, it only checks that they compile."""

    def __init__(
        self, model: Model, level: float, asked: Collection[str], fitted: Fitted | None = None
    ) -> None:
        super().__init__(asked, model)
        self.model, self.level, self.fitted = model, level, fitted
        # Whatever has the method `solve` can stand here, to answer in another way.
        self.solver = Solver(model, fitted) if fitted else None
        self.notes = self.solver.notes if self.solver else []

    @property
    def expressions(self) -> ExpressionEvaluator:
        """The evaluator of expressions in the parameters, under the posterior."""
        assert self.solver is not None
        return self.solver.expressions

    def _question(self, call: Call) -> Answer:
        """Answer a question. It may use other answers as constants, and inherits their errors."""
        trees = []
        inputs: dict[str, Answer] = {}
        for argument in map(self.words.with_hypotheses_named, arguments_of(call)):
            sharp = is_sharp(self.model, argument)
            tree, used = (
                (argument, {}) if sharp else self._with_inputs(argument, inside_question=True)
            )
            trees.append(tree)
            inputs |= used

        def with_constants(moved: str | None) -> Answer:
            def constant_for(node: Expr) -> Expr | None:
                if isinstance(node, Name) and (used := inputs.get(node.key)):
                    return Number(used.value + used.error * (node.key == moved), source=node.source)
                return None

            arguments = [self.words.with_hypotheses_named(rewrite(x, constant_for)) for x in trees]
            question = compile_question(call, arguments, self.words, self.level)
            return self.solver.solve(question) if self.solver else Answer.stand_in(question.type)

        answer = with_constants(None)
        for name in (name for name, used in inputs.items() if used.error):
            moved, own = np.ravel(with_constants(name).value), np.ravel(answer.value)
            gap = np.abs(moved[[0, -1]] - own[[0, -1]]).max() if np.isfinite(own).all() else 0.0
            answer = replace(answer, error=answer.error + 2 * float(gap))
        if not answer.error < math.inf:
            raise refusal(
                f"`{clip(call.source)}` can't be computed reliably: it depends on a tail that "
                "is too heavy, or that too few draws reach.",
                "Ask for a `median` or a central interval instead. If you chose a `method` that "
                "samples, use more `draws` or leave it out.",
            )
        return answer
