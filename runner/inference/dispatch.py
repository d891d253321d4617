"""Choosing a method, and fitting independent groups one by one."""

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Protocol, runtime_checkable

from numpy.linalg import LinAlgError

from runner.core.arrays import Values
from runner.core.errors import SpecError, located, refusal
from runner.core.estimate import Estimate
from runner.core.model import Density, Groups, Model
from runner.core.posterior import Fit, Posterior
from runner.core.progress import report_progress
from runner.core.protocols import Conjugate, Fitted, JointPrior, Refit
from runner.core.targets import Differentiable
from runner.inference import grid, importance, quadrature, rejection, tempering
from runner.inference.request import Request
from runner.inference.space import SeveralPeaks, TooCostly, Unresolved
from runner.posteriors import ExtendedPosterior, FactorisedPosterior, IndependentGroups
lazy from runner.inference import sampling
lazy from runner.inference.sampling import searched

# A numerical fit takes milliseconds, so this many take about a minute.
MAX_SEPARATE_FITS = 5_000
# The groups' notes are much alike, so only the first few are given.
_MAX_NOTES = 5


@runtime_checkable
class Extensible(Protocol):
    """A posterior that can carry derived parameters itself, and so integrate them directly."""

    def extended(self, names: Sequence[str], derive: Callable[[Values], Values]) -> Posterior:
        """Return the posterior of `names`, of which `derive` gives those that it lacks."""


@runtime_checkable
class Smooth(Protocol):
    """A `Density` that the Hamiltonian sampler can fit too, under some priors."""

    def differentiable(self) -> Differentiable:
        """Return the model in that form, or refuse if its priors do not allow it."""


class InferenceMethod(NamedTuple):
    """A numerical method of inference."""

    # Refuses at once what the method can't serve.
    check: Callable[[Density, Request], None]
    # Gives the posterior of the model's `parameters`. `best` fits a model by `auto`.
    fit: Callable[[Density, Request, Refit], Fit]


METHODS = {
    "grid": InferenceMethod(grid.check, grid.fit),
    "quadrature": InferenceMethod(quadrature.check, quadrature.fit),
    "importance": InferenceMethod(importance.check, importance.fit),
    "tempering": InferenceMethod(tempering.check, tempering.fit),
    "rejection": InferenceMethod(rejection.check, rejection.fit),
}


def check_request(model: Model, request: Request) -> None:
    """Refuse a request that the method can be seen not to serve, without fitting."""
    if model.groups and model.groups.member:
        model = model.groups.member(0)
    with located(request.position):
        if request.method == "exact" and not _closed_form(model):
            raise _not_conjugate()
        if request.method == "hmc" and isinstance(model, Smooth):
            model.differentiable()
        elif request.method in (*METHODS, "hmc") and not _is_sampled(model, request):
            density = _as_density(model, request)
            METHODS[request.method].check(density, request)


def _closed_form(model: Model) -> Fit | None:
    return model.conjugate() if isinstance(model, Conjugate) else None


def _not_conjugate() -> SpecError:
    return refusal(
        "`exact` needs a conjugate prior, and with this one the posterior has no closed form.",
        "Use `method: quadrature`, or leave `method` out.",
    )


def _as_density(model: Model, request: Request) -> Density:
    if (
        not isinstance(model, Density)
        or isinstance(model, Differentiable)
        or request.method == "hmc"
    ):
        cause = f"This analysis can't be fitted by `{request.method}`."
        raise refusal(cause, "Leave out `method` and `grid`.")
    return model


def fitted(model: Model, request: Request, found: Fit) -> Fitted:
    """Return a fit with its prior and the means to refit, as questions need."""
    prior = cache(lambda: prior_of(model, found))
    return Fitted(found, prior, lambda other: fit(other, request), request.branch("questions").rng)


def fit(model: Model, request: Request) -> Fit:
    """Fit a model by the method requested, or for `auto` by the most accurate that serves."""
    with located(request.position):
        if request.method == "rejection":
            members = [model]
            if model.groups and (member := model.groups.member):
                members = [member(index) for index in range(len(model.groups.labels))]
                _check_fit_count(len(members))
            densities = [_as_density(each, request) for each in members]
            rejection.check(densities[0], request)
            rejection.check_effort(densities, request, lambda each: fit(each, request.automatic()))
        return _fit(model, request)


def _fit(model: Model, request: Request) -> Fit:
    if request.method in ("auto", "exact") and (closed := _closed_form(model)):
        return closed
    if model.groups and model.groups.member:
        return _fit_groups(model.groups, model.groups.member, request)
    if request.method == "exact":
        raise _not_conjugate()
    if isinstance(model, Differentiable) and _is_sampled(model, request):
        return _fit_by_sampling(model, request, model.proper)
    if request.method == "hmc" and isinstance(model, Smooth):
        return _fit_by_sampling(model.differentiable(), request, model.proper)
    return _fit_numerically(_as_density(model, request), request)


def _whole(model: Density, found: Fit) -> Fit:
    """Extend a fit of a model's `parameters` to all that it reports."""
    return replace(
        found,
        posterior=_completed(model, found.posterior),
        prior=found.prior and model.complete_prior(found.prior),
        log_evidence=found.log_evidence if model.proper else None,
    )


def _is_sampled(model: Model, request: Request) -> bool:
    """Say whether the request goes to the samplers that a `Differentiable` model has."""
    return isinstance(model, Differentiable) and request.method in ("auto", "importance", "hmc")


def _reason(error: Exception) -> Exception | str:
    singular = "its covariance matrix is numerically singular"
    return error if isinstance(error, Unresolved) else singular


def _fit_by_sampling(model: Differentiable, request: Request, proper: bool) -> Fit:
    try:
        if isinstance(model, Density):
            return searched.fit(model, request, proper)
        return sampling.fit(model, request, proper)
    except (Unresolved, LinAlgError) as error:
        reason = _reason(error)
    mend = "Give tighter priors, or remove the terms that the data do not identify."
    if isinstance(reason, SeveralPeaks):
        mend = (
            "Use the priors to select one mode: constrain a parameter whose sign can flip to be "
            "positive, and order any parameters whose labels can switch, as in `b: "
            "truncate(normal(0, 5), low=a)`."
        )
    if not proper:
        mend = f"With `flat` priors it may be improper, so make them proper first. {mend}"
    raise refusal(f"This posterior can't be sampled reliably: {reason}.", mend)


def _fit_numerically(model: Density, request: Request) -> Fit:
    names = [request.method]
    if request.method == "auto":
        names = ["quadrature"] * quadrature.serves(model) + ["importance"]
        names += ["tempering"] * model.proper
    doubts = []
    for name in names:
        METHODS[name].check(model, request)
        try:
            found = METHODS[name].fit(model, request, lambda other: fit(other, request.automatic()))
        except (Unresolved, LinAlgError) as error:
            doubts.append(f"`{name}` can't compute this posterior reliably: {_reason(error)}.")
            # Where tempering tried and failed, chains that start from one peak are no safer.
            if (
                isinstance(error, TooCostly)
                and request.method == "auto"
                and isinstance(model, Smooth)
            ):
                with suppress(SpecError):
                    return _fit_by_sampling(model.differentiable(), request, model.proper)
        else:
            notes = [
                f"{doubt} It was sampled instead, with larger numerical errors."
                for doubt in doubts[:1]
            ]
            return _whole(model, replace(found, notes=(*notes, *found.notes)))
    mend = (
        "Give tighter priors, or reparameterise the model so that the data identify its "
        "parameters: centre the predictors, write group effects in the non-centred form `mu + tau "
        "* z`, and order any parameters whose labels can switch."
    )
    if not model.proper:
        doubts.append("With `flat` priors, it may be improper.")
        mend = f"Replace `flat` with a proper prior. Otherwise: {mend[0].lower()}{mend[1:]}"
    raise refusal(" ".join(doubts), "Leave `method` out. " * (request.method != "auto") + mend)


def prior_of(model: Model, found: Fit | None = None) -> Posterior:
    """Return the prior as the fit saw it, in the form that questions take."""
    if found and found.prior:
        return found.prior
    if isinstance(model, JointPrior) and (prior := model.before_data()):
        return prior
    if model.groups and (member := model.groups.member):
        return IndependentGroups(model.groups, lambda index: prior_of(member(index)))
    if not isinstance(model, Density):
        cause = (
            "This question needs draws from the prior, and the prior of this analysis can't be "
            "sampled."
        )
        raise refusal(cause, "Ask for `P(...)` or `odds(...)`.")
    return model.complete_prior(FactorisedPosterior(model.parameters, model.factorised_prior(), {}))


def _completed(model: Density, posterior: Posterior) -> Posterior:
    whole = model.complete(posterior)
    if isinstance(whole, ExtendedPosterior) and isinstance(posterior, Extensible):
        whole = posterior.extended(whole.names, whole.derive)
    if posterior.coarser and whole.coarser is None:
        whole.coarser = model.complete(posterior.coarser)
    return whole


def _check_fit_count(count: int) -> None:
    if count > MAX_SEPARATE_FITS:
        raise refusal(
            f"This needs a fit for each of {count:,} groups, past the limit of "
            f"{MAX_SEPARATE_FITS:,}.",
            "Use one conjugate prior, such as a beta or a gamma, and leave out `method`.",
        )


def _fit_groups(groups: Groups, member: Callable[[int], Density], request: Request) -> Fit:
    """Fit each group. Those with the same prior and data share a fit, unless it is sampled."""
    models = [member(index) for index in range(len(groups.labels))]
    sampled = request.method in ("rejection", "importance", "tempering")
    keys: list[Hashable] = [
        label if sampled else (each.observations(), None if groups.one_prior else label)
        for label, each in zip(groups.labels, models, strict=True)
    ]
    _check_fit_count(len(set(keys)))
    by_key: dict[Hashable, Fit] = {}
    for index, (label, key) in enumerate(zip(groups.labels, keys, strict=True)):
        report_progress("Fitting groups", index / len(keys))
        if key not in by_key:
            by_key[key] = _fit(models[index], request.branch(label))
    fits = [by_key[key] for key in keys]
    if request.method in ("importance", "tempering"):
        fits = [
            replace(
                each, posterior=importance.pairable(each.posterior, request.branch(label).rng())
            )
            for label, each in zip(groups.labels, fits, strict=True)
        ]
    evidences = [each.log_evidence for each in fits if each.log_evidence]
    total = Estimate(math.fsum(e.value for e in evidences), sum(e.error for e in evidences))
    notes = [
        f"{label}: {note}"
        for label, each in zip(groups.labels, fits, strict=True)
        for note in each.notes
    ]
    if (more := len(notes) - _MAX_NOTES) > 0:
        notes[_MAX_NOTES:] = [f"There are {more:,} more such notes on other groups."]
    details = {}
    if "simulations" in fits[0].details:
        simulations = sum(each.details["simulations"] for each in fits)
        details = rejection.details(fits[0].details["draws"] * len(fits), simulations)
    return Fit(
        method=max((each.method for each in fits), key=["exact", *METHODS, "hmc"].index),
        posterior=IndependentGroups(groups, lambda index: fits[index].posterior),
        log_evidence=total if len(evidences) == len(fits) else None,
        prior=IndependentGroups(groups, lambda index: prior_of(models[index], fits[index])),
        details=details,
        notes=tuple(notes),
    )
