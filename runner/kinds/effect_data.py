"""From the ways that a t-test's data may be given to its t statistic and its sample sizes."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from runner.core.errors import clip, listing, refusal, suggest
from runner.data import Cell, Layout, Reading, Totalled, Totals, read_totals
from runner.data.layouts import tables_of
from runner.kinds.context import Context
from runner.kinds.effect_variances import contradiction, welch
from runner.kinds.far_values import rereader, with_far_values_noted
from runner.kinds.mean import SUMMARIES, VALUES, Mean, read_differences
from runner.language import quoted
from runner.spec import Node

# Past this many standard deviations, the spread is no more than the rounding of the values.
LARGEST_EFFECT = 1e8


def _less_minus(layout: Layout, role: str) -> Layout:
    return Layout(
        {**layout.roles, "minus": Cell.NUMBER},
        lambda row: layout.terms({**row, role: row[role] - row["minus"]}),
        {"minus": 0},
        layout.rules,
    )


_LAYOUTS = _less_minus(VALUES, "value"), _less_minus(SUMMARIES, "mean")


@dataclass(frozen=True)
class TStatistic:
    """A t statistic, which is noncentral t with `df` and the noncentrality `delta * root_size`."""

    t: float
    df: float
    root_size: float
    # Of one sample, or of two.
    sizes: tuple[float, ...]
    # Each sample's n, mean and sd, where they are known.
    samples: Sequence[Mapping[str, Any]] = ()
    # Whether it is Welch's, for two groups with a variance each.
    unequal: bool = False

    @property
    def effect(self) -> float:
        """The standardised effect in the sample: Cohen's d."""
        return self.t / self.root_size


@dataclass(frozen=True)
class EffectData:
    """The data of an effect, with the way from any totals of them to their t statistic."""

    totalled: Totalled
    statistic: Callable[[Totals], TStatistic]
    # What the results say of the data, beside their totals.
    about: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def read_effect_data(settings: Node, level: float, context: Context) -> EffectData:
    """Read an effect's data, and ask about `variances` if that would change an interval."""
    found = _read(settings, context)
    statistic, stated = found.statistic(found.totalled.totals), settings.get("variances")
    if stated and len(statistic.sizes) == 1:
        raise settings.key("variances").refusal(
            "`variances` compares two independent groups, and these data are one sample or pairs.",
            "Remove `variances`.",
        )
    if statistic.unequal:
        note = (
            "Each group has its own variance, as in Welch's t-test. `delta` is standardised by "
            "the square root of the average variance."
        )
    elif not (cause := contradiction(statistic.samples, level)):
        return found
    elif stated:
        note = f"{cause} These results are for `variances: equal`, as stated."
    else:
        # Far values inflate one group's spread, and are then the thing to mend first.
        far = found.totalled.reading.notes[:1] if "far" in found.totalled.totals.sums else ()
        raise settings["data"].refusal(
            " ".join([*far, cause]),
            "Add `variances: unequal` beside `data` for Welch's t-test, or `variances: equal` to "
            "keep the pooled variance.",
        )
    return replace(found, notes=(*found.notes, note))


def _read(settings: Node, context: Context) -> EffectData:
    data, contrast = settings["data"], settings.get("contrast")
    unequal = settings.text_of("variances") == "unequal"
    if contrast and contrast.value[0].text == contrast.value[1].text:
        raise contrast.value[1].refusal("`contrast` names one group twice.", "Name two groups.")
    if reported := [table for _, table in tables_of(data) if "t" in table]:
        if "groups" in data:
            mend = "Write `data: {t: 2.1, n: [14, 41]}`, with both sizes and no `groups`."
            raise (
                reported[0]
                .key("t")
                .refusal(
                    "A `t` statistic compares two groups, so it can't be given for each group.",
                    mend,
                )
            )
        if unequal:
            raise settings["variances"].refusal(
                "Welch's t-test needs each group's standard deviation, which `t` does not give.",
                "Give each of `groups` its `mean`, `sd` and `n`, with a `contrast`.",
            )
        return _reported(data, contrast)
    about: dict[str, Any] = {"minus": data["minus"].text} if data.text_of("minus") else {}
    if "minus" in data and "value" in data and not _is_number(data, data["minus"]):
        about["subtracted"] = [data.text_of(role) or role for role in ("value", "minus")]
    if "paired_by" in data:
        return _paired(settings, context, about)
    totalled = read_totals(data, _LAYOUTS, context.files)
    labels = totalled.totals.labels or []
    chosen = _contrasted(data, contrast, labels) if len(labels) > 1 or contrast else [0]
    if (
        len(chosen) == 2
        and "minus" in data
        and _is_number(data, data["minus"])
        and data["minus"].number()
    ):
        raise data.key("minus").refusal(
            "`minus` subtracts the same number from both groups, which does not change their "
            "difference.",
            "Remove it. To test against a margin, put `minus` in the first of `groups` alone.",
        )
    others = [label for index, label in enumerate(labels) if index not in chosen]
    notes = [f"Only the groups of `contrast` are used, and not {listing(others, 5)}."]
    totalled = replace(
        totalled, values={k: x for k, x in totalled.values.items() if k not in others}
    )
    reread = rereader(data, _LAYOUTS[0], context.files)
    differences = any("minus" in table for _, table in tables_of(data))
    return EffectData(
        with_far_values_noted(totalled, data, reread, chosen, differences),
        lambda totals: _statistic(totals, chosen, unequal=unequal),
        about,
        tuple(notes * bool(others)),
    )


def _is_number(data: Node, role: Node) -> bool:
    """Say whether a role is one number, as opposed to a column or a list."""
    return type(role.value) in (int, float) or not ("file" in data or role.is_list)


def _paired(settings: Node, context: Context, about: Mapping[str, Any]) -> EffectData:
    data = settings["data"]
    if "minus" in data and not _is_number(data, data["minus"]):
        raise data["minus"].refusal(
            "`paired_by` and a column in `minus` both pair the values.",
            "Keep `paired_by` for pairs in two rows, or `minus` for pairs in one.",
        )
    minus = data["minus"].number() if "minus" in data else 0.0
    totalled = read_differences(settings.changed({"data": data.changed({"minus": None})}), context)
    shifted = {label: [x - minus for x in own] for label, own in totalled.values.items()}
    totalled = replace(totalled, values=shifted)
    return EffectData(
        totalled, lambda totals: _statistic(totals, [0], minus), {**about, "paired": True}
    )


def _contrasted(data: Node, contrast: Node | None, labels: list[str]) -> list[int]:
    if contrast is None:
        example = ", ".join(quoted(clip(label)) for label in labels[:2])
        raise data.refusal(
            f"There are {len(labels):,} groups, and no `contrast` to say which is subtracted from "
            "which.",
            f"Add `contrast: [{example}]` beside `data`: the effect is the first minus the second.",
        )
    if not labels:
        mend = "Add `by` or `groups` to `data`, or remove `contrast`."
        raise contrast.refusal("`contrast` names two groups, but the data have none.", mend)
    for label in contrast.each():
        if label.text not in labels:
            mend = suggest(label.text, labels[:2000])
            raise label.refusal(f"There is no group `{clip(label.text)}`.", mend)
    return [labels.index(label.text) for label in contrast.each()]


def _reported(data: Node, contrast: Node | None) -> EffectData:
    if beside := [key for key in data.value if key not in ("t", "n")]:
        raise data.key(beside[0]).refusal(
            f"`t` and `{beside[0]}` can't be given together.",
            "Give `t` with `n` alone, both as numbers; or give the values that t came from.",
        )
    if "n" not in data:
        mend = "Add `n`, the number of values or pairs; or `n: [n1, n2]` for two groups."
        raise data.refusal("These data have `t` but no `n`.", mend)
    sizes = tuple(float(each.count("`n`")) for each in data["n"].each())
    if len(sizes) not in (1, 2) or (contrast and len(sizes) == 1):
        raise data["n"].refusal(
            "`n` must be one size for one sample, or two sizes for two groups.",
            "Write `n: 20` with no `contrast`, or `n: [14, 41]`.",
        )
    _check_sizes(sizes)
    statistic = _student(data["t"].number(), sizes)
    if not abs(statistic.effect) <= LARGEST_EFFECT:
        cause = "This `t` is past the limit of an effect of 1e8 standard deviations."
        raise data["t"].refusal(cause, "Check the number.")
    return EffectData(Totalled(Totals(None, np.ones(1), {}), Reading()), lambda _: statistic)


def _student(t: float, sizes: tuple[float, ...]) -> TStatistic:
    return TStatistic(t, sum(sizes) - len(sizes), _root_size(sizes), sizes)


def _root_size(sizes: Sequence[float]) -> float:
    return math.sqrt(1 / sum(1 / size for size in sizes))


def _check_sizes(sizes: Sequence[float]) -> None:
    if min(sizes) < 1 or sum(sizes) <= len(sizes):
        raise refusal(
            f"With n = {' and '.join(f'{size:g}' for size in sizes)}, there is no standard "
            "deviation to standardise the effect by.",
            "Give two or more values; for two groups, three or more with one in each.",
        )


def _statistic(
    totals: Totals, chosen: list[int], minus: float = 0.0, unequal: bool = False
) -> TStatistic:
    sums = {name: totals.sums[name][chosen] for name in Mean.sufficient}
    sums["mean"] = sums["mean"] - minus
    sizes = tuple(sums["n"].tolist())
    _check_sizes(sizes)
    difference = float(sums["mean"][0] - sums["mean"][1:].sum())
    sd = math.sqrt(sums["squares"].sum() / (sum(sizes) - len(sizes)))
    if sd <= max(abs(difference) / LARGEST_EFFECT, 4 * math.ulp(np.abs(sums["mean"]).max())):
        raise refusal(
            "The values do not vary, beyond their rounding, so an effect can't be measured in "
            "standard deviations.",
            "Check the data. For outcomes that are all successes, use `kind: proportion`.",
        )
    shown = Mean.shown(sums)
    samples = [
        ({"label": totals.labels[index]} if totals.labels else {})
        | {name: column[place] for name, column in shown.items()}
        for place, index in enumerate(chosen)
    ]
    if not unequal or len(sizes) == 1:
        return replace(_student(difference / sd * _root_size(sizes), sizes), samples=samples)
    if min(sizes) < 2:
        raise refusal(
            "A group of one value has no sample variance, which Welch's t-test needs.",
            "Give each group two or more values, or write `variances: equal`.",
        )
    variances = sums["squares"] / (sums["n"] - 1)
    error, df = welch(sums["n"], variances)
    root_size = math.sqrt(variances.mean()) / error
    return TStatistic(difference / error, df, root_size, sizes, samples, unequal=True)
