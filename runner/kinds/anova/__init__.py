"""The default Bayes factors for ANOVA and regression (Rouder et al., 2012; Liang et al., 2008).

`design` codes the terms and lists the models, `evidence` integrates over each model's g,
`posterior` draws from the full model, and `model` answers for the whole analysis.
"""

import zlib
from dataclasses import replace

from runner.core.errors import Problems, clip, located
from runner.core.model import Model
from runner.kinds.anova.design import AnovaDesign, check_formula
from runner.kinds.anova.model import DEFAULT_SCALES, Anova
from runner.kinds.context import Context
from runner.kinds.regression.frame import read_frame
from runner.language.formula import parse_formula
from runner.spec import Analysis, Node

# Outside these scales, the prior of g lies beyond the range that is integrated over.
_MIN_SCALE, _MAX_SCALE = 0.001, 100.0


def build(analysis: Analysis, context: Context) -> Model:
    """Build the models of an `anova` analysis."""
    settings, problems = analysis.settings, Problems()
    with problems.collecting():
        scales = _read_scales(settings.get("scale"))
    with problems.collecting(settings["formula"].position):
        check_formula(formula := parse_formula(settings["formula"].text))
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
