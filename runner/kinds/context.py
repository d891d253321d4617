"""What a kind may reach beyond its own analysis: data files, and the analyses it refers to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from runner.core.errors import clip, listing, refusal
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.parameter import Element
from runner.core.posterior import Fit
from runner.data import Files
from runner.distributions import Distribution
from runner.spec import Analysis, Node
from runner.spec.references import posterior_references


@dataclass(frozen=True)
class Upstream:
    """An analysis that another refers to. It is fitted only when one of these is called."""

    analysis: Analysis
    model: Model
    # That of its own study, which may be another spec's.
    context: Context
    log_evidence: Callable[[], Estimate | None]
    # One parameter's posterior, by its name. It is never sampled: draws have no density to update.
    marginal: Callable[[str], Distribution | None]
    fit: Callable[[], Fit]

    @property
    def kind(self) -> str:
        """The kind of the analysis."""
        return self.analysis.kind


@dataclass(frozen=True)
class Context:
    """The files and the other analyses of a study, as a kind sees them while it is built."""

    files: Files
    upstream: Callable[[str], Upstream]
    # The study's seed, for a kind that samples by itself.
    seed: int = 0
    # The analyses built so far, by id, which show what rows a `posterior(ID)` has counted.
    built: dict[str, tuple[Analysis, Model]] = field(default_factory=dict)
    # The label of the group whose prior is being read, if it is one group's.
    group: str | None = None

    def carried_groups(self, prior: Node) -> Sequence[str]:
        """Return the labels of the groups whose posteriors this prior takes, if it takes any."""
        for id in posterior_references(prior):
            if groups := self.upstream(id).model.groups:
                return groups.labels
        return ()

    def marginals(self, id: str, kind: str) -> dict[str, Distribution | None]:
        """Return the posterior of each parameter of `id`, or of its group that is being read."""
        other = self.upstream(id)
        if other.kind != kind:
            raise refusal(
                f"`posterior({id})` is of the kind `{other.kind}`, and here a `{kind}` is needed.",
                f"Name an analysis of the kind `{kind}`.",
            )
        if (groups := other.model.groups) is None:
            return {name: other.marginal(name) for name in other.model.names}
        if groups.member is None:
            raise refusal(
                f"The groups of `{id}` are not independent, so `posterior({id})` can't give each "
                "group a separate prior.",
                "Give one analysis all the data, with a list under `file`.",
            )
        if self.group is None:
            raise refusal(
                f"`{id}` has groups, and here `posterior({id})` must be one distribution.",
                "Name an analysis with no groups, or give these data the same groups.",
            )
        if self.group not in groups.labels:
            raise refusal(
                f"`{id}` has no group `{clip(self.group)}`, only {listing(groups.labels, 8)}.",
                f"Write `prior` as a mapping by label, with `posterior({id})` for those groups "
                "alone.",
            )
        return {name: other.marginal(Element(name, self.group)) for name in groups.parameters}

    def posterior(self, id: str, kind: str) -> Distribution:
        """Return `posterior(id)`, which must be of this kind and have one parameter."""
        marginal, *others = self.marginals(id, kind).values()
        if marginal is None or others:
            raise refusal(
                f"`{id}` has several parameters, so `posterior({id})` is not one distribution.",
                "Name an analysis with one parameter.",
            )
        return marginal
