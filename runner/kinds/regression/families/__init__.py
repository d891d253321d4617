"""The response's distribution in each family, by the name that a spec gives it."""

from runner.kinds.regression.families import continuous, discrete
from runner.kinds.regression.families.base import ResponseFamily

_EVERY: tuple[type[ResponseFamily], ...] = (
    continuous.NormalResponse,
    continuous.StudentTResponse,
    continuous.LognormalResponse,
    continuous.GammaResponse,
    continuous.BetaResponse,
    discrete.BernoulliResponse,
    discrete.BinomialResponse,
    discrete.PoissonResponse,
    discrete.NegativeBinomialResponse,
    discrete.OrdinalResponse,
    continuous.WeibullResponse,
)
FAMILIES = {family.name: family for family in _EVERY}
