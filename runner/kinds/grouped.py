"""Independent groups, each a sample of one kind, and the building of either from a spec."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import Problems, SpecError, clip, listing, refusal, suggest
from runner.core.estimate import Estimate
from runner.core.model import Groups, Model
from runner.core.parameter import Element, Parameter, parameter_of
from runner.core.posterior import Fit, Posterior
from runner.core.protocols import (
    Alternative,
    Count,
    CountData,
    PointNull,
    Prediction,
    Predictive,
    Refit,
    count_of,
    nothing_to_predict,
    with_priors,
)
from runner.data import Totalled, Totals
from runner.distributions import Distribution
from runner.kinds.context import Context
from runner.kinds.priors import PriorSpec
from runner.kinds.samples import Batch, FromData, Priors, Sample, needs_label, no_tie
from runner.language import Compare, Expr, Name, Number, names_in, pinned_value, tied_names
from runner.posteriors import IndependentGroups
from runner.results.analysis import Description
from runner.spec import Analysis, Node


def build_samples(
    kind: type[Sample],
    analysis: Analysis,
    context: Context,
    read: Callable[[Node], Totalled],
    model_of: Callable[[Totals, Priors], FromData] | None = None,
) -> FromData:
    """Build the model of one sample of this kind, or of groups of them, from what `read` totals.

    The groups are independent, unless `model_of` makes another model of them.
    """
    settings, problems = analysis.settings, Problems()
    node, data = settings.get("prior"), settings.get("data")
    priors: dict[str | None, PriorSpec[Any]] = {}
    carried: Sequence[str] = ()
    for label, each in node.items() if node and node.is_mapping else [(None, node)]:
        with problems.collecting(each.position if each else None):
            if not (each and label is None and (carried := context.carried_groups(each))):
                # The segments of `for_each` share one prior, and so can be updated together.
                key = "prior", kind, label, each and each.written()
                own = partial(kind.read_prior, each, replace(context, group=label))
                priors[label] = context.files.whole.remember(key, own)
    totalled = None
    if data:
        with problems.collecting(data.position):
            totalled = read(data)
    problems.raise_any()
    labels = totalled.totals.labels if totalled else [k for k in priors if k is not None] or None
    if carried:
        # One `posterior(ID)` of groups stands for a prior of each group's own.
        labels = labels if totalled else list(carried)
        for label in [*(labels or ())] or (None,):
            priors[label] = kind.read_prior(node, replace(context, group=label))
    if node and node.is_mapping:
        _check_labels(node, labels)

    def make(totals: Totals) -> FromData:
        return model_of(totals, priors) if model_of else independent(kind, totals, priors)

    nothing = np.zeros(len(labels or [0]))
    model = make(
        totalled.totals
        if totalled
        else Totals(labels, nothing, dict.fromkeys(kind.sufficient, nothing))
    )
    if totalled:
        model.read_from(totalled, make)
    model.has_data = totalled is not None
    return model


def independent(kind: type[Sample], totals: Totals, priors: Priors) -> FromData:
    """Return the model of one sample, or of independent groups."""
    if totals.labels is None:
        return kind(priors[None], {name: float(x[0]) for name, x in totals.sums.items()})
    return Grouped(kind, totals, priors)


def _check_labels(priors: Node, labels: list[str] | None) -> None:
    if labels is None:
        raise priors.refusal(
            "`prior` is a mapping of groups, but the data have no groups.",
            "Write one prior, or add `by` or `groups` to `data`.",
        )
    problems = Problems()
    for label in priors.value.keys() - set(labels):
        problems.add(
            f"There is no group `{clip(label)}`.",
            suggest(label, labels[:2000]),
            priors.key(label).position,
        )
    problems.raise_any()
    if missing := [label for label in labels if label not in priors]:
        raise priors.refusal(
            f"`prior` has none for {listing(missing)}.", "Give every group a prior."
        )


class Grouped(FromData):
    """Independent groups of one kind."""

    groups: Groups

    def __init__(self, kind: type[Sample], totals: Totals, priors: Priors) -> None:
        assert totals.labels is not None
        self.kind, self.totals, self.sums, self.priors = kind, totals, totals.sums, priors
        names = tuple(each.name for each in kind.quantities)
        units = {"units": self.sums["units"]} if "units" in self.sums else {}
        self.groups = Groups(
            totals.labels,
            names,
            kind.shown(totals.sums) | units,
            member=self.member,
            one_prior=None in priors,
        )
        self.proper = all(kind(each, totals.sums).proper for each in priors.values())

    @cached_property
    def quantities(self) -> Sequence[Parameter]:
        return [self.groups.across(each) for each in self.kind.quantities]

    def member(self, index: int) -> Sample:
        """Return the model of one group alone."""
        stated = self.priors.get(None) or self.priors[self.groups.labels[index]]
        member = self.kind(stated, {name: float(x[index]) for name, x in self.sums.items()})
        member.labels = self.groups.labels[index : index + 1]
        return member

    def statement(self) -> tuple[str, Sequence[str]]:
        words, lines = self.member(0).statement()
        return f"{words} Each group has its own parameters, with no pooling between groups.", lines

    def count(self, group: int | None) -> Count | None:
        return None if group is None else count_of(self.member(group), None)

    def is_vague(self) -> bool:
        models = [self.kind(each, self.sums) for each in self.priors.values()]
        return all(isinstance(each, CountData) and each.is_vague() for each in models)

    def information(self) -> Array | None:
        return self.kind(next(iter(self.priors.values())), self.sums).information()

    def with_priors(self, priors: Mapping[str, Distribution]) -> Model | None:
        """One prior for all groups, under the parameter's plain name."""
        if (own := with_priors(self.member(0), priors)) is None:
            return None
        assert isinstance(own, Sample)
        return self._under({None: own.stated})

    def _under(self, priors: Priors) -> Grouped:
        return Grouped(self.kind, self.totals, priors)

    def focused(self, indices: Sequence[int]) -> Model:
        labels = [self.groups.labels[index] for index in indices]
        sums = {name: x[list(indices)] for name, x in self.sums.items()}
        priors = {key: self.priors[key] for key in (None, *labels) if key in self.priors}
        return Grouped(self.kind, Totals(labels, self.totals.rows[list(indices)], sums), priors)

    def alternatives(self) -> Sequence[Alternative] | None:
        labels = self.groups.labels
        if None in self.priors:
            shared = self.kind(self.priors[None], self.sums).other_priors() or {}
            return [
                Alternative(name, stated.written, self._under({None: stated}))
                for name, stated in shared.items()
            ]
        own = [list((self.member(i).other_priors() or {}).values()) for i in range(len(labels))]
        found = []
        for side, name in ((0, "weaker"), (-1, "stronger")) if any(own) else ():
            priors: dict[str | None, PriorSpec[Any]] = {
                label: others[side] if others else self.priors[label]
                for label, others in zip(labels, own, strict=True)
            }
            written = "; ".join(f"{label}: {priors[label].written}" for label in labels)
            found.append(Alternative(name, clip(written, 200), self._under(priors)))
        return found

    def conjugate(self) -> Fit | None:
        if None not in self.priors:
            return None
        together = self.kind(self.priors[None], self.sums)
        together.labels = self.groups.labels
        return None if (batch := together.batch()) is None else self.fit_of(batch)

    def fit_of(self, batch: Batch) -> Fit:
        """Return the fit in which these are the groups' marginals and evidences."""
        marginals, evidences = batch

        def part(index: int) -> Posterior:
            found = self.member(index).conjugate()
            assert found is not None
            return found.posterior

        evidence = None if evidences is None else Estimate(math.fsum(evidences.tolist()))
        return Fit("exact", IndependentGroups(self.groups, part, marginals), evidence)

    def _member_for(self, name: str) -> Sample:
        assert isinstance(name, Element)
        return self.member(self.groups.labels.index(name.label))

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        if any(name not in self.names for name in names_in(hypothesis)):
            return None
        if pinned := pinned_value(hypothesis):
            member = self._member_for(pinned[0])
            own = Compare("==", Name(parameter_of(pinned[0])), Number(pinned[1]))
            if not isinstance(member, PointNull):
                return None
            return member.sharp_evidence(own, refit(member), refit)
        if not (names := tied_names(hypothesis)):
            return None
        if None not in self.priors or len(self.kind.quantities) > 1:
            raise refusal(
                f"`{clip(hypothesis.source)}` means that the groups share one proportion or rate, "
                "which needs a single `prior` for all groups.",
                "Give all groups one prior, or test a range such as `abs(a - b) < 0.01`.",
            )
        if "variance" in self.sums:
            raise no_tie(hypothesis)
        members = [self._member_for(name) for name in names]
        shared = self.kind(
            self.priors[None], {k: sum(m.totals[k] for m in members) for k in self.kind.sufficient}
        )
        evidences = [refit(each).log_evidence or Estimate(math.nan) for each in (shared, *members)]
        # The totals' likelihoods differ by a constant, which any one point gives.
        (parameter,) = shared.parameters
        at = {parameter: shared.hints(parameter)[0]}
        constant = sum(float(m.log_likelihood(at)) for m in members) - float(
            shared.log_likelihood(at)
        )
        support = evidences[0].value + constant - sum(each.value for each in evidences[1:])
        return Estimate(support, sum(each.error for each in evidences))

    def prediction(self, size: float, label: str | None, others: Mapping[str, Any]) -> Prediction:
        member = self.member(0)
        if not isinstance(member, Predictive):
            raise nothing_to_predict()
        own = member.prediction(size, None, {})
        if label is None or label not in self.groups.labels:
            raise needs_label(size, label, self.groups.labels, "group")
        (plain,), name = own.parameters, Element(own.parameters[0], label)
        return Prediction((name,), lambda values: own.given({plain: values[name]}), own.averaged)

    def observations(self) -> Hashable:
        columns = [self.sums[name].tolist() for name in self.kind.sufficient]
        return frozenset(zip(self.groups.labels, *columns, strict=True))

    def describe(self, fit: Fit) -> Description:
        priors = {
            ", ".join(
                name if label is None else Element(name, label) for name in self.groups.parameters
            ): stated.described()
            for label, stated in self.priors.items()
        }
        totals = self.groups.totals
        additive = {k: float(totals[k].sum()) for k in totals if k not in ("mean", "sd", "units")}
        return Description(prior=priors, data=self.data_with(additive))


def conjugate_fits(models: Sequence[Model]) -> list[Fit] | None:
    """Return each model's fit from one update of all their groups, if one prior serves them all."""
    own = [each for each in models if type(each) is Grouped]
    if len(own) < len(models) or len({(each.kind, each.priors.get(None)) for each in own}) != 1:
        return None
    if (prior := own[0].priors.get(None)) is None:
        return None
    sums = {
        name: np.concatenate([each.sums[name] for each in own])
        for name in own[0].sums
        if all(name in each.sums for each in own)
    }
    try:
        batch = own[0].kind(prior, sums).batch()
    except SpecError:
        # Fitted one by one, the models at fault are named.
        return None
    if batch is None:
        return None
    marginals, evidences = batch
    ends = [0, *accumulate(len(each.groups.labels) for each in own)]
    return [
        model.fit_of(
            (
                {name: each.take(rows) for name, each in marginals.items()},
                None if evidences is None else evidences[rows],
            )
        )
        for model, rows in zip(own, starmap(slice, pairwise(ends)), strict=True)
    ]
