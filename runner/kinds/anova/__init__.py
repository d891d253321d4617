"""The default Bayes factors for ANOVA and regression (Rouder et al., 2012; Liang et al., 2008).

`design` codes the terms and lists the models, `evidence` integrates over each model's g,
`posterior` draws from the full model, and `model` answers for the whole analysis.
"""

import zlib
from dataclasses import replace

from runner.core.errors import Problems, clip, located, suggest
from runner.core.model import Model
from runner.data.layouts import DATA_OPTIONS
from runner.kinds.anova.design import AnovaDesign, check_formula
from runner.kinds.anova.model import DEFAULT_SCALES, Anova
from runner.kinds.context import Context
from runner.kinds.regression.frame import read_frame
from runner.language.formula import parse_formula
from runner.spec import Analysis, Node

# Outside these scales, the prior of g lies beyond the range that is integrated over.
_MIN_SCALE, _MAX_SCALE = 0.001, 100.0
# Other kinds name their groups and units with these keys, and an ANOVA does so in its formula.
_GROUPING_KEYS = ("by", "groups", "paired_by", "unit")


def build(analysis: Analysis, context: Context) -> Model:
    """Build the models of an `anova` analysis."""
    settings, problems = analysis.settings, Problems()
    with problems.collecting():
        scales = _read_scales(settings.get("scale"))
    with problems.collecting(settings["formula"].position):
        check_formula(formula := parse_formula(settings["formula"].text))
    _check_data_keys(settings["data"], problems)
    problems.raise_any()
    with located(settings["formula"].position):
        frame, reading = read_frame(
            formula, settings["data"], context.files, settings.get("levels")
        )
        design = AnovaDesign(formula, frame, settings.get("levels"))
    draws = settings["draws"].count("`draws`") if "draws" in settings else None
    seed = zlib.crc32(f"{context.seed}/{analysis.id}".encode())
    reading = replace(reading, notes=(*reading.notes, *design.notes()))
    return Anova(design, scales, reading, draws, seed)


def _check_data_keys(data: Node, problems: Problems) -> None:
    """Refuse each key that would have no effect. The schema can't, as a list may have any name."""
    known = [key for key in DATA_OPTIONS if key not in (*_GROUPING_KEYS, "over")]
    for key, node in data.items():
        if key in known or (node.is_list and "file" not in data):
            continue
        mend = suggest(key, known)
        if key in _GROUPING_KEYS:
            mend = (
                f"Remove `{key}`, and put its column in the formula: a factor as a term, or a "
                "subject with repeated measures as `+ (1 | subject)`."
            )
        elif key in ("count", "over"):
            mend = f"Use `kind: regression`, which takes `{key}`."
        elif "file" not in data:
            mend = f"Give it a list with an entry for each row. {mend}"
        problems.add(
            f"The `data` of an `anova` has no key `{clip(key)}`.", mend, data.key(key).position
        )


def _read_scales(node: Node | None) -> dict[str, float]:
    scales = {}
    for name, each in node.items() if node else ():
        scales[name] = each.number()
        if not _MIN_SCALE <= scales[name] <= _MAX_SCALE:
            raise each.refusal(
                f"A scale must be from {_MIN_SCALE:g} to {_MAX_SCALE:g}, not {clip(each.text)}.",
                "A prior scale is in units of the residual standard deviation. The default is "
                f"{DEFAULT_SCALES[name]:g}.",
            )
    return scales
