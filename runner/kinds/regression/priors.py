"""A regression's `prior` block: by class or by parameter, with a default for what it leaves out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import Problems, SpecError, clip, listing, located, refusal, suggest
from runner.core.parameter import REAL, Element, Names, parameter_of
from runner.core.yaml_text import yaml_block
from runner.distributions import Distribution
from runner.distributions.reading import bind
from runner.kinds.context import Context
from runner.kinds.priors import PriorSpec, read_prior
from runner.kinds.regression.collinearity import Collinearity
from runner.kinds.regression.defaults import Default, DefaultPriors
from runner.kinds.regression.design import INTERCEPT, Design
from runner.kinds.regression.parameters import varying
from runner.kinds.regression.response import Response
from runner.language import Call, constant, parse, quoted
from runner.results.inputs import PriorResult
from runner.spec import Node

CLASSES = ("intercept", "b", "tau", "rho", "sigma", "nu", "shape", "cut")
# An LKJ prior outside these limits is all but a point, at a correlation of 0 or at the extremes.
_MIN_LKJ, _MAX_LKJ = 0.01, 1e6

type Prior = PriorSpec[Distribution]


@dataclass(frozen=True)
class RegressionPriors:
    """The prior of each parameter, in the order of the columns."""

    # The intercept's is for centred columns.
    b: tuple[Prior, ...]
    # Those of all the grouping factors, end to end.
    tau: tuple[Prior, ...]
    auxiliary: tuple[Prior, ...]
    # The shape of the LKJ prior on each correlation matrix.
    lkj: float
    # Every prior in use, under its key in a `prior` block that would give the same results.
    block: Mapping[str, PriorResult]
    # By a parameter's name, the key in `block` of a default that the response went into.
    from_response: Mapping[str, str]
    notes: tuple[str, ...] = ()

    @property
    def proper(self) -> bool:
        """Whether every prior has a finite total."""
        return all(each.value.proper for each in (*self.b, *self.tau, *self.auxiliary))

    def refusal_to_weigh(self, what: str, names: Sequence[str]) -> SpecError:
        """Return the refusal of a Bayes factor, `what`, that rests on these defaults."""
        keys = dict.fromkeys(self.from_response[name] for name in names)
        block = yaml_block("prior", {key: each.written for key, each in self.block.items()})
        return refusal(
            f"{what} would depend on the default prior of {listing(keys, 4)}. That prior is "
            "deliberately wide and is scaled from the observed response, which suits estimation "
            "but not a Bayes factor.",
            "For a default Bayes factor, use `kind: anova`. Or state the priors, with the effect "
            f"sizes that you expected. These are the ones in use:\n{block}",
        )


def _key(name: str) -> str:
    return f"{name.parameter}[{quoted(name.label)}]" if isinstance(name, Element) else name


class _PriorReader:
    """Finds each parameter's prior, and records it under its key."""

    def __init__(self, stated: Node | None, names: Names, context: Context) -> None:
        self.names, self.context = names, context
        self.nodes: dict[str, Node] = {}
        self.block: dict[str, PriorResult] = {}
        self.from_response: dict[str, str] = {}
        self.problems = Problems()
        self._read = cache(self._distribution)
        for key, _ in stated.items() if stated else ():
            assert stated is not None
            with self.problems.collecting(stated.key(key).position):
                if (name := self._name(key)) in self.nodes:
                    raise refusal(f"`{clip(key)}` has two priors.", "Remove one.")
                self.nodes[name] = stated[key]
        self.problems.raise_any()

    def _name(self, key: str) -> str:
        if key in CLASSES:
            return key
        own = [
            x for k in ("b", "tau") if (each := self.names.parameter(k)) for x in each.elements()
        ]
        spelt = {
            form: x
            for x in own
            if isinstance(x, Element)
            for form in (str(x), f'{x.parameter}["{x.label}"]', f"{x.parameter}['{x.label}']")
        }
        name = spelt.get(key.replace("`", ""))
        if name == Element("b", INTERCEPT):
            raise refusal(
                "`b[Intercept]` takes no prior of its own. As in brms, the prior is on the "
                "intercept with the predictors centred at their means.",
                "Write `intercept` for the key, with a prior for the linear predictor at the "
                "predictors' means.",
            )
        if name is None:
            raise refusal(
                f"`{clip(key)}` is not a class of parameters, nor a `b` or a `tau` of this model.",
                suggest(key, [*CLASSES, *(_key(x) for x in own if x != f"b[{INTERCEPT}]")]),
            )
        return name

    def stated(self, name: str) -> Prior | None:
        """Return the prior that the spec gives a parameter, or else its class."""
        key = name if name in self.nodes else parameter_of(name)
        return self._read(key) if key in self.nodes else None

    def holds(self, name: str) -> bool:
        """Say whether the spec gives a parameter a proper prior."""
        return bool((found := self.stated(name)) and found.value.proper)

    def prior(self, name: str, default: Callable[[], Default]) -> Prior:
        """Return a parameter's prior, and record it."""
        if found := self.stated(name):
            self.block[_key(name if name in self.nodes else parameter_of(name))] = found.described()
            return found
        written, from_response = default()
        found = read_prior(None, written, name, REAL, self.context, "regression")
        self.block[_key(name)] = found.described()
        if from_response:
            self.from_response[Element("b", INTERCEPT) if name == "intercept" else name] = _key(
                name
            )
        return found

    def _distribution(self, key: str) -> Prior:
        node, parameter = self.nodes[key], self.names.parameter(key)
        limits = parameter.support if parameter else REAL
        if node.text.strip() == "flat" and limits != REAL:
            whole = read_prior(
                None, "truncate(flat, low=0)", key, limits, self.context, "regression"
            )
            return replace(whole, written="flat", default=False)
        found = read_prior(node, "", key, limits, self.context, "regression")
        if found.value.has_atoms:
            raise node.refusal(
                f"The prior `{clip(found.written)}` puts mass on single values, and a regression "
                "takes only continuous priors.",
                "Choose one such as `normal(0, 1)`. To test a value, ask for `bf(b[x] != 0)`; to "
                "fix a coefficient, write an `offset`.",
            )
        return found

    def lkj(self, default: Default) -> float:
        """Return the shape of the correlations' prior, and record it."""
        node = self.nodes.get("rho")
        written = node.text.strip() if node else default.written
        with located(node.position if node else None):
            tree = parse("lkj(1)" if written == "flat" else written)
            is_lkj = isinstance(tree, Call) and tree.function == "lkj"
            eta = constant(bind(tree, ["eta"])["eta"]) if isinstance(tree, Call) and is_lkj else 0
            if not _MIN_LKJ <= eta <= _MAX_LKJ:
                raise refusal(
                    f"`rho` takes `lkj(eta)` with eta from {_MIN_LKJ} to {_MAX_LKJ:,.0f}, not "
                    f"`{clip(written)}`.",
                    "Write `lkj(1)` for a uniform prior over correlation matrices, or `lkj(2)` to "
                    "favour small correlations.",
                )
        self.block["rho"] = PriorResult(
            written=written, default=not node, proper=True, family="lkj", arguments={"eta": eta}
        )
        return eta

    def check_stated(self) -> None:
        """Refuse all the wrong priors at once."""
        for key in filter("rho".__ne__, self.nodes):
            with self.problems.collecting():
                self._read(key)
        self.problems.raise_any()


def read_priors(
    stated: Node | None,
    design: Design,
    response: Response,
    x: Array,
    names: Names,
    auxiliary: Sequence[str],
    context: Context,
) -> RegressionPriors:
    """Read `prior`, and fill in its defaults. `x` has the columns as the priors apply to them."""
    reader = _PriorReader(stated, names, context)
    reader.check_stated()
    centred = design.formula.intercept or response.family == "ordinal"
    defaults, collinearity = (
        DefaultPriors(response, design.offset(), centred=centred),
        Collinearity(x),
    )
    coefficients = [
        Element("b", each.label) if each.term else "intercept" for each in design.columns
    ]
    labels, held = [each.label for each in design.columns], list(map(reader.holds, coefficients))
    notes = _aliasing(labels, collinearity, held, "b: normal(0, 1)")
    notes += _confounding(design, response, reader)
    spreads, lengths = collinearity.spreads(), collinearity.lengths / np.sqrt(len(x))
    b = [
        reader.prior(
            name,
            partial(defaults.coefficient, column, spread, length)
            if column.term
            else defaults.intercept,
        )
        for name, column, spread, length in zip(
            coefficients, design.columns, spreads, lengths, strict=True
        )
    ]
    tau = []
    for group in design.groups:
        sds = [Element("tau", varying(group, column)) for column in group.columns]
        z = Collinearity(design.matrix(columns=group.columns))
        notes += _aliasing(
            [x.label for x in sds], z, list(map(reader.holds, sds)), "tau: halfnormal(1)"
        )
        for name, spread in zip(sds, z.spreads(), strict=True):
            tau.append(reader.prior(name, partial(defaults.group_sd, spread)))
    lkj = reader.lkj(defaults.other("rho")) if names.parameter("rho") else 1.0
    own_priors = [reader.prior(name, partial(defaults.other, name)) for name in auxiliary]
    if unused := [key for key in reader.nodes if _key(key) not in reader.block]:
        notes.append(f"The prior of {listing(unused)} is not used by this model.")
    return RegressionPriors(
        tuple(b),
        tuple(tau),
        tuple(own_priors),
        lkj,
        reader.block,
        reader.from_response,
        tuple(notes),
    )


def _aliasing(
    names: Sequence[str], collinearity: Collinearity, held: Sequence[bool], example: str
) -> list[str]:
    """Refuse aliased columns, or give a note if proper priors that the spec states hold them."""
    every = np.arange(len(held))
    if not (aliased := collinearity.aliased(every)).size:
        return []
    loose = collinearity.aliased(np.flatnonzero(np.logical_not(held)))
    shown = loose if loose.size else aliased
    labels = listing((names[at] for at in shown), 8)
    if not collinearity.lengths[shown].any():
        cause = f"There is no variation in {labels} among the rows in use"
    elif len(held) > collinearity.rows:
        cause = f"With {len(held):,} columns and {collinearity.rows:,} rows, {labels} are aliased"
    else:
        cause = f"The columns {labels} are aliased: one is a linear combination of the others"
    if not loose.size:
        return [
            f"{cause}. The data do not identify these coefficients, so their estimates depend on "
            "the prior."
        ]
    raise refusal(
        f"{cause}. So the data can't determine every coefficient.",
        "Remove a redundant term, or an interaction whose levels do not all occur together. Or "
        f"state a proper prior, such as `{example}` in the units of your data.",
    )


def _confounding(design: Design, response: Response, reader: _PriorReader) -> list[str]:
    """Refuse a group with a level for each row, where its `tau` would be a second `sigma`."""
    if response.family not in ("normal", "lognormal", "student_t") or "se" in response.roles:
        return []
    notes = []
    for group in design.groups:
        if len(group.levels) == design.frame.size and not all(c.term for c in group.columns):
            name = clip(group.name)
            cause = (
                f"Each level of `{name}` has one row, so its `tau` can't be separated from the "
                "residual `sigma`."
            )
            if not (reader.stated(Element("tau", group.name)) and reader.stated("sigma")):
                raise refusal(
                    cause,
                    f"Remove `(1 | {name})`. If each row is an estimate with a known standard "
                    "error, add `se: COLUMN` to `data`.",
                )
            notes.append(f"{cause} How the variance is split between them depends on the prior.")
    return notes
