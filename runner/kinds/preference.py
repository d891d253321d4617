"""Items ranked by votes between two of them: the model of Bradley and Terry (1952).

It is a logistic regression with a row for each pair of items and a coefficient for each item.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.errors import Problems, clip, listing
from runner.core.model import Groups, Model
from runner.core.parameter import REAL, Element, Parameter
from runner.core.posterior import BATCHES, STANDARD_ERRORS, Fit, Posterior
from runner.core.rounding import rounded_up
from runner.core.targets import Target
from runner.data import Cell, Files, Layout, Reading
from runner.data.ledger import Ledger
from runner.data.ordering import natural_order
from runner.data.reading import role_batches
from runner.data.spelling import ALIKE, Spelling, twins
from runner.data.table import Vocabulary
from runner.distributions import Distribution
from runner.kinds.context import Context
from runner.kinds.priors import PriorSpec, read_prior
from runner.kinds.regression.families.discrete import BinomialResponse
from runner.kinds.regression.glmm import GLMM
from runner.kinds.samples import describe_data
from runner.posteriors.draws import Draws
from runner.results.analysis import Description
from runner.results.methods import MethodsText
from runner.results.summaries import ItemRank
from runner.spec import Analysis, Node
lazy from runner.kinds.preference_target import StrengthsTarget

# The wins, the ranks and the posterior's curvature each have a cell for every two items.
MAX_ITEMS = 1_000
# Up to so many items, a dense design is as quick, and importance sampling may serve.
_MAX_DENSE = 100
_ROLES = ("first", "second", "winner")
_VOTES = Layout(dict.fromkeys(_ROLES, Cell.LABEL), dict)
_STRENGTH = Parameter("strength", label="strength")
_TIE = "tie"
# The prior is that of each strength before their mean is subtracted.
_UNCENTRED = "uncentred"
_METHODS = MethodsText(
    text=(
        "Votes between two items were modelled as independent, with the log odds of a win equal to "
        "the difference of the items' strengths (Bradley & Terry, 1952). A tie counted as half a "
        "win for each item."
    ),
    references=[
        "Bradley, R. A., & Terry, M. E. (1952). Rank analysis of incomplete block designs: I. The "
        "method of paired comparisons. Biometrika, 39(3/4), 324–345."
    ],
)


class Votes(NamedTuple):
    """Every item's wins over every other, shaped (winner, loser). A tie is half a win for each."""

    items: list[str]
    wins: Array
    reading: Reading
    notes: list[str]


def build(analysis: Analysis, context: Context) -> Model:
    """Build the model of a `preference` analysis."""
    settings, problems = analysis.settings, Problems()
    with problems.collecting():
        node = settings.get("prior")
        prior = read_prior(node, "normal(0, 2)", "strength", REAL, context, "preference")
        if node and (prior.value.has_atoms or not prior.value.proper):
            raise node.refusal(
                "Votes identify only the differences between strengths, so the prior must be "
                "proper and continuous.",
                "Write `normal(0, 2)`, or a wider one such as `normal(0, 10)`.",
            )
    with problems.collecting(settings["data"].position):
        votes = read_votes(settings["data"], context.files)
    problems.raise_any()
    return Preference(votes, prior, analysis.level)


def read_votes(data: Node, files: Files) -> Votes:
    """Total the votes of each pair of items, in memory that does not grow with the rows."""
    ledger, labels = Ledger(data), Vocabulary()
    wins = np.zeros((0, 0))
    for _, whole in role_batches(ledger, [_VOTES], (), files):
        batch = whole.complete()
        first, second = (labels.codes(batch.labels[role]) for role in _ROLES[:2])
        if (size := len(labels.index)) > MAX_ITEMS:
            cause = f"These votes are between more than the limit of {MAX_ITEMS:,} items."
            raise data.refusal(cause, "Check `first` and `second`, or keep some with `where`.")
        winners = batch.labels["winner"]
        winner = np.array([labels.index.get(text, -1) for text in winners.levels])[winners.codes]
        # Many arenas record the winner by the name of its column, such as `model_a`.
        for role, item in zip(_ROLES, (first, second), strict=False) if "file" in data else ():
            by_column = winners.where(data[role].text.__eq__) & (winner < 0)
            winner = np.where(by_column, item, winner)
        tied = winners.where(lambda text: text.casefold() == _TIE)
        if (stray := ~tied & (winner != first) & (winner != second)).any():
            one, other, won = (
                clip(batch.labels[role].text(int(stray.argmax()))) for role in _ROLES
            )
            raise data["winner"].refusal(
                f"A vote between `{one}` and `{other}` has the winner `{won}`, which is neither.",
                f"In the data, replace `{won}` with the winning item's label, or with `{_TIE}` if "
                "it marks a tie. If such votes should not count, leave them out with `where`.",
            )
        share = np.where(tied, 0.5, winner == first)
        wins = np.pad(wins, (0, size - len(wins)))
        for victor, loser, part in ((first, second, share), (second, first, 1 - share)):
            wins += np.bincount(victor * size + loser, part * batch.weights, size**2).reshape(
                size, -1
            )
    items = list(labels.index)
    _check_items(data, items)
    order = natural_order(items)
    items, wins = [items[index] for index in order], wins[np.ix_(order, order)]
    notes = []
    if own := float(np.trace(wins)):
        notes.append(
            f"{own:,.0f} of the {wins.sum():,.0f} votes compared an item with itself, and were "
            "left out."
        )
        np.fill_diagonal(wins, 0)
    if not wins.any():
        raise data.refusal("No vote is between two different items.", "Check `first` and `second`.")
    notes += _unlinked(items, wins)
    return Votes(items, wins, ledger.reading(files.fingerprints(data)), notes)


def _check_items(data: Node, items: list[str]) -> None:
    for item in items:
        if item.casefold() == _TIE:
            cause = f"An item is called `{item}`, so its wins can't be distinguished from ties."
            raise data.refusal(cause, "Give it another label.")
    if not Spelling(data).exact and (pair := twins(items)):
        raise data.refusal(
            f"The items `{clip(pair[0])}` and `{clip(pair[1])}` {ALIKE}.",
            "Spell them alike, or add `exact_labels: true` if they truly differ.",
        )


def _unlinked(items: list[str], wins: Array) -> list[str]:
    """Return a note if no chain of votes leads from some items to the others."""
    met = wins + wins.T > 0
    linked = np.arange(len(items)) == met.sum(axis=1).argmax()
    while (fresh := met[linked].any(axis=0) & ~linked).any():
        linked |= fresh
    apart = [item for item, is_linked in zip(items, linked, strict=True) if not is_linked]
    note = (
        f"No chain of votes links {listing(apart, 5)} to `{clip(items[linked.argmax()])}`, so "
        "their ranks relative to it depend only on the prior."
    )
    return [note] if apart else []


class Preference(Model):
    """Item i beats item j with the chance logistic(strength[i] - strength[j])."""

    groups: Groups

    def __init__(self, votes: Votes, prior: PriorSpec[Distribution], level: float) -> None:
        self.votes, self.stated, self.level = votes, prior, level
        totals = {"wins": votes.wins.sum(axis=1), "votes": (votes.wins + votes.wins.T).sum(axis=1)}
        # The leaderboard takes the place of the usual ranking.
        self.groups = Groups(votes.items, (_STRENGTH.name,), totals, ranked=False)
        self.notes, self.files = (*votes.notes, *votes.reading.notes), votes.reading.files

    @cached_property
    def quantities(self) -> Sequence[Parameter]:
        return [self.groups.across(_STRENGTH, "item")]

    def target(self) -> Target:
        wins = self.votes.wins
        first, second = np.nonzero(np.triu(wins + wins.T))
        family = BinomialResponse(wins[first, second], trials=(wins + wins.T)[first, second])
        if len(wins) > _MAX_DENSE:
            pairs = np.array([first, second])
            return StrengthsTarget.of(family, pairs, len(wins), self.stated.value)
        items = np.eye(len(wins))
        return GLMM(family, items[first] - items[second], [self.stated.value] * len(wins)).target()

    def collapsed(self) -> None:
        return None

    def from_draws(self, raw: Mapping[str, Array]) -> Posterior:
        return _Strengths(self.quantities[0], raw["b"])

    def independent_priors(self) -> Mapping[str, Distribution]:
        return {Element(_UNCENTRED, item): self.stated.value for item in self.votes.items}

    def unreported_draws(self, posterior: Posterior) -> Values:
        assert isinstance(posterior, _Strengths)
        return dict(zip(self.independent_priors(), posterior.uncentred.T, strict=True))

    def statement(self) -> tuple[str, Sequence[str]]:
        words = (
            "Votes are independent, and a tie is half a win for each item. Each `strength` is on "
            "the log-odds scale, and is centred so that the mean strength is 0."
        )
        return words, ["wins[i, j] ~ binomial(votes[i, j], logistic(strength[i] - strength[j]))"]

    def describe(self, fit: Fit) -> Description:
        assert isinstance(fit.posterior, _Strengths)
        count = float(self.votes.wins.sum())
        return Description(
            prior={_STRENGTH.name: self.stated.described()},
            data=describe_data({"votes": count}, round(count), self.votes.reading),
            methods=_METHODS,
            ranks=dict(zip(self.votes.items, fit.posterior.ranks(self.level), strict=True)),
        )

    def observations(self) -> Hashable:
        return tuple(self.votes.items), self.votes.wins.tobytes()


class _Strengths(Draws):
    """Draws of the strengths, shaped (chain, draw, item), with the ranks that they imply."""

    def __init__(self, strength: Parameter, draws: Array) -> None:
        super().__init__([strength], {strength.name: draws - draws.mean(axis=2, keepdims=True)})
        self.uncentred = draws.reshape(-1, draws.shape[2])[: self.size]

    def ranks(self, level: float) -> list[ItemRank]:
        """Summarise each item's rank, with errors from the spread between batches of draws."""
        count = self.uncentred.shape[1]
        cells = np.argsort(-self.uncentred, axis=1) * count + np.arange(count)
        counts = [
            np.bincount(each.ravel(), minlength=count**2) for each in np.split(cells, BATCHES)
        ]
        # The chance of each rank or better, shaped (batch, item, rank).
        within = np.reshape(counts, (BATCHES, count, count)).cumsum(axis=2) / (self.size / BATCHES)
        chance = within.mean(axis=0)
        slack = STANDARD_ERRORS * within.std(axis=0, ddof=1) / np.sqrt(BATCHES)
        shares = np.array([0.5, (1 - level) / 2, (1 + level) / 2])[:, None, None]
        low, found, high = (
            1 + (chance + move * slack < shares)[:, :, :-1].sum(axis=2) for move in (1, 0, -1)
        )
        errors = np.maximum(found - low, high - found).max(axis=0)
        # The second term covers a first place so rare that no draw shows it.
        first_errors = rounded_up(slack[:, 0] + 6 / self.size)
        return [
            ItemRank(
                median=int(found[0, at]),
                eti=(int(found[1, at]), int(found[2, at])),
                error=float(errors[at]),
                first=float(chance[at, 0]),
                first_error=float(first_errors[at]),
            )
            for at in range(count)
        ]
