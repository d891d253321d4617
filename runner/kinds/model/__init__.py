"""A model of the user's own: priors, derived quantities and lines of likelihood."""

from dataclasses import replace

from runner.core.errors import Problems, located
from runner.core.model import Model
from runner.kinds.context import Context
from runner.kinds.model.custom import CustomModel
from runner.kinds.model.faults import (
    check_arguments,
    check_line,
    first_label,
    typical_draws,
    without_gaps,
)
from runner.kinds.model.forms import Form
from runner.kinds.model.reading import Reader
from runner.spec import Analysis
lazy from runner.kinds.model.discrete import states_of
lazy from runner.kinds.model.sampled import SampledModel

# Importance sampling can't vouch for its error in more dimensions than this.
_MAX_SMALL = 20


def build(analysis: Analysis, context: Context) -> Model:
    """Read a custom model, and refuse data that no value of its parameters could give."""
    settings, problems = analysis.settings, Problems()
    reader = Reader(settings, context)
    parts = reader.read()
    draws, large = typical_draws(parts), parts.indices or len(parts.priors) > _MAX_SMALL
    for name, prior in parts.priors.items():
        given, own = prior.value, draws | first_label(parts, name)
        with problems.collecting(settings["parameters"][reader.keys[name]].position):
            for form in given.forms() if isinstance(given, Form) else ():
                check_arguments(form, own)
            if large:
                states_of(parts, name, draws)
    problems.raise_any()
    lines, notes = [], list(parts.reading.notes)
    for whole in parts.lines:
        with problems.collecting(whole.position):
            lines.append(without_gaps(whole))
            check_line(lines[-1], draws)
            if dropped := whole.rows - lines[-1].rows:
                notes.append(
                    f"{dropped:,} of the {whole.rows:,} rows of {whole.observed} had a missing "
                    "value, and were dropped."
                )
    problems.raise_any()
    parts = parts._replace(lines=lines, reading=replace(parts.reading, notes=tuple(notes)))
    with located(settings["parameters"].position):
        return SampledModel(parts) if large else CustomModel(parts)
