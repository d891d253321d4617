"""The columns of each term as the default priors need them, and the models that the terms make."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip, listing, refusal
from runner.data import Categorical
from runner.kinds.regression.design import Design
from runner.kinds.regression.frame import Frame
from runner.language import Name
from runner.language.formula import GroupTerm, ModelFormula, Term, Variable, term_name
from runner.spec import Node

# Ten covariates make this many models, which take seconds. Five crossed factors make 7,580.
MAX_MODELS = 1_024
# A model's cost grows with the cube of its columns, and with their product with the rows.
MAX_COLUMNS, MAX_CELLS = 400, 50_000_000
# One level of a random factor has at most this many effects, which are solved for together.
MAX_WITHIN = 40
# A column of numbers with so few values is often meant as a factor.
_FEW_VALUES = range(2, 7)
# A column is a combination of others if less than this share of its length is its own.
_COLLINEAR = 1e-7

# A model is the places of its terms in the formula, in order.
type Terms = tuple[int, ...]


def check_formula(formula: ModelFormula) -> None:
    """Refuse a formula that has no default priors, or too many models, before any data are read."""
    regression = "or use `kind: regression`."
    if not formula.intercept or formula.offsets:
        raise refusal(
            "An `anova` always has an intercept, and can't have an offset.",
            f"Remove `0 +`, `- 1` or `offset`, {regression}",
        )
    for group in formula.groups:
        if group.terms or not group.intercept:
            name = clip(term_name(group.group))
            raise refusal(
                f"In an `anova`, a random factor is written `(1 | {name})`, with no slopes.",
                f"To let the effect of a factor `a` vary between its levels, write `(1 | {name}) "
                f"+ (1 | {name}:a)`, {regression}",
            )
    if not formula.terms:
        raise refusal("This formula has no term to test.", "Add one, as in `y ~ group`.")
    list_models(formula.terms)


def list_models(terms: Sequence[Term]) -> list[Terms]:
    """List each set of terms that holds its interactions' lower terms, from null to full."""
    places = {frozenset(term): place for place, term in enumerate(terms)}
    models: list[Terms] = [()]
    for place, term in enumerate(terms):
        lower = list(combinations(term, len(term) - 1)) if len(term) > 1 else []
        if lacking := [term_name(each) for each in lower if frozenset(each) not in places]:
            raise refusal(
                f"The formula has `{clip(term_name(term))}` without {listing(lacking)}.",
                f"Write `{clip(' * '.join(each.name for each in term))}`. For a factor that is "
                "nested in another, write a random factor such as `(1 | school:class)`.",
            )
        needed = {places[frozenset(each)] for each in lower}
        models += [(*model, place) for model in models if needed.issubset(model)]
        if len(models) > MAX_MODELS:
            raise refusal(
                f"The {len(terms):,} terms of this formula make more than the limit of "
                f"{MAX_MODELS:,} models.",
                "Leave out some predictors or interactions. To estimate the full model alone, use "
                "`kind: regression`.",
            )
    return models


def _contrasts(levels: int) -> Array:
    """Return Helmert's contrasts, shaped (level, levels - 1), orthonormal and summing to 0."""
    level, column = np.arange(levels)[:, None], np.arange(1, levels)
    return np.asarray(((level < column) - column * (level == column)) / np.sqrt(column**2 + column))


class AnovaDesign:
    """A formula's terms in the rows in use.

    Random terms are gathered by their random factor: `(1 | subject)` and `(1 | subject:a)` give
    each subject one effect, and one more for each contrast of the fixed factor `a`.
    """

    def __init__(self, formula: ModelFormula, frame: Frame, levels: Node | None) -> None:
        self.terms, self.models = formula.terms, list_models(formula.terms)
        self.random_terms = [term_name(each.group) for each in formula.groups]
        fixed = {variable.tree: variable for term in self.terms for variable in term}
        # For each random factor, the fixed factors of each of its terms.
        within: dict[frozenset[Variable], tuple[Term, list[Term]]] = {}
        for each in formula.groups:
            if not (own := tuple(v for v in each.group if v.tree not in fixed)):
                raise refusal(
                    f"`{clip(term_name(each.group))}` is both a fixed term and a random factor.",
                    "Keep one of the two.",
                )
            crossed = tuple(fixed[v.tree] for v in each.group if v.tree in fixed)
            within.setdefault(frozenset(own), (own, []))[1].append(crossed)
        groups = tuple(GroupTerm(own, True, (), True) for own, _ in within.values())
        self.design = Design(replace(formula, groups=groups), frame, levels)
        self.within = [terms for _, terms in within.values()]
        self._check_factors()
        numbers = (each for each in fixed.values() if each not in self.design.levels)
        self._centres = {
            each: float(np.mean(np.asarray(self.design.values(each)))) for each in numbers
        }
        self.y = self._response()
        self.columns = [self.columns_of(term, frame) for term in self.terms]
        self.covariate_basis(self.models[-1])

    def notes(self) -> list[str]:
        """Name each covariate whose few values look like the codes of a factor's levels."""
        found = []
        for variable in (each for each in self._centres if isinstance(each.tree, Name)):
            count, name = (
                np.unique(np.asarray(self.design.values(variable))).size,
                clip(variable.name),
            )
            if count in _FEW_VALUES and self.y.size >= 2 * count:
                found.append(
                    f"`{name}` has only {count} values, but they are numbers, so it is treated as "
                    "a covariate with a linear effect. To compare them as levels, write "
                    f"`factor({name})`."
                )
        return found

    def width(self, term: Term) -> int:
        """Return how many columns a term has."""
        levels = self.design.levels
        return math.prod(len(levels[each]) - 1 for each in term if each in levels)

    def has_covariate(self, place: int) -> bool:
        """Say whether the term at this place holds a covariate, and so shares the covariates' g."""
        return any(each not in self.design.levels for each in self.terms[place])

    def _check_factors(self) -> None:
        design, rows = self.design, self.design.frame.size
        for term in self.terms:
            if not self.width(term):
                raise refusal(
                    f"The factor `{clip(term_name(term))}` has only one level in the rows in use.",
                    "Remove it from the formula, or loosen `where`.",
                )
        sizes = []
        for group, terms in zip(design.groups, self.within, strict=True):
            for name in (v.name for term in terms for v in term if v not in design.levels):
                raise refusal(
                    f"`{clip(name)}` is a covariate, so it can't be part of a random factor.",
                    f"Write `factor({clip(name)})`. For random slopes, use `kind: regression`.",
                )
            if (count := sum(map(self.width, terms))) > MAX_WITHIN:
                raise refusal(
                    f"Each level of `{clip(group.name)}` would have {count:,} effects, past the "
                    f"limit of {MAX_WITHIN}.",
                    "Cross it with fewer factors.",
                )
            sizes.append(count * len(group.levels))
        columns = sum(map(self.width, self.terms)) + sum(sorted(sizes)[:-1])
        if columns > MAX_COLUMNS or columns * rows > MAX_CELLS:
            raise refusal(
                f"Apart from its largest random factor, this formula has {columns:,} effects for "
                f"{rows:,} rows, past the limit of {MAX_COLUMNS} effects or {MAX_CELLS:,} cells.",
                "Write a factor with many levels as `(1 | name)`, or use `kind: regression`.",
            )

    def _response(self) -> Array:
        response = self.design.formula.response
        y = self.design.values(response)
        if isinstance(y, Categorical):
            raise refusal(
                f"The response `{clip(response.name)}` must be a number.",
                "For counts by two factors, use `kind: contingency`.",
            )
        if y.size < 3 or y.min() == y.max():
            raise refusal(
                f"The response `{clip(response.name)}` needs at least three values, which must "
                "not all be equal.",
                "Check the column, or loosen `where`.",
            )
        return y

    def columns_of(self, term: Term, frame: Frame) -> Array:
        """Multiply a term's contrasts and centred covariates into columns, shaped (row, column)."""
        product = np.ones((frame.size, 1))
        for variable in term:
            x = self.design.values(variable, frame)
            if isinstance(x, Categorical):
                own = _contrasts(len(x.levels))[x.codes]
            else:
                own = (x - self._centres[variable])[:, None]
            product = (product[:, :, None] * own[:, None]).reshape(frame.size, -1)
        return product

    def covariate_basis(self, model: Terms) -> tuple[Array, Array]:
        """Return `centre` and `basis`, for which (X - centre) @ basis has unit covariance.

        X is the model's columns that hold a covariate. Zellner's g prior on their coefficients is
        an independent normal prior on those of the new columns.
        """
        places = [place for place in model if self.has_covariate(place)]
        if not places:
            return np.empty(0), np.empty((0, 0))
        x = np.hstack([self.columns[place] for place in places])
        centre = x.mean(axis=0)
        lengths = np.linalg.norm(x, axis=0)
        lengths[lengths == 0] = 1
        upper = np.linalg.qr((x - centre) / lengths, mode="r")
        own = np.pad(np.abs(np.diagonal(upper)), (0, x.shape[1] - len(upper)))
        if own.min() < _COLLINEAR:
            owners = [place for place in places for _ in self.columns[place].T]
            name = clip(term_name(self.terms[owners[int(np.argmax(own < _COLLINEAR))]]))
            raise refusal(
                f"`{name}` is constant, or a linear combination of the covariates before it, in "
                f"the {len(x):,} rows in use.",
                "Remove it from the formula.",
            )
        return centre, np.linalg.inv(upper) * math.sqrt(len(x)) / lengths[:, None]

    def model_matrix(
        self, model: Terms, columns: Sequence[Array], basis: tuple[Array, Array]
    ) -> Array:
        """Join the grand mean, the factors' columns, and the covariates' columns in their basis."""
        factors = [columns[place] for place in model if not self.has_covariate(place)]
        covariates = [columns[place] for place in model if self.has_covariate(place)]
        rotated = [(np.hstack(covariates) - basis[0]) @ basis[1]] if covariates else []
        return np.hstack([np.ones((len(columns[0]), 1)), *factors, *rotated])

    def random_columns(self, frame: Frame) -> list[tuple[Array, Array]]:
        """Return each random factor's level in each row, and its columns shaped (row, effect)."""
        return [
            (
                self.design.group_codes(group, frame),
                np.hstack([self.columns_of(term, frame) for term in terms]),
            )
            for group, terms in zip(self.design.groups, self.within, strict=True)
        ]
