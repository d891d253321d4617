"""A regression in mathematical notation, and its default priors as lines of a spec."""

from collections.abc import Iterator

from runner.core.yaml_text import yaml_block
from runner.report.blocks import Block, Fold, Heading, Listing, Paragraph, Prose
from runner.report.inline import Inline, MathsSpan, RichText, code, listed, rich
from runner.report.sections.regression_words import INTERCEPT, coefficients_of
from runner.report.view import AnalysisView
from runner.results.regression import RegressionResult

_SHARE = r"\mathrm{logistic}(\eta_i)"
# The lines that tie each family's response to the linear predictor.
_LIKELIHOODS = {
    "normal": [r"y_i &\sim \mathrm{Normal}(\eta_i, \sigma)"],
    "student_t": [r"y_i &\sim \mathrm{Student}(\nu, \eta_i, \sigma)"],
    "lognormal": [r"\log y_i &\sim \mathrm{Normal}(\eta_i, \sigma)"],
    "gamma": [r"y_i &\sim \mathrm{Gamma}(\kappa, \kappa / e^{\eta_i})"],
    "beta": [r"y_i &\sim \mathrm{Beta}(m_i \kappa, (1 - m_i) \kappa)", f"m_i &= {_SHARE}"],
    "bernoulli": [rf"y_i &\sim \mathrm{{Bernoulli}}({_SHARE})"],
    "binomial": [rf"y_i &\sim \mathrm{{Binomial}}(n_i, {_SHARE})"],
    "poisson": [r"y_i &\sim \mathrm{Poisson}(e^{\eta_i})"],
    "negative_binomial": [r"y_i &\sim \mathrm{NegBinomial}(e^{\eta_i}, \kappa)"],
    "ordinal": [r"\Pr(y_i \le k) &= \mathrm{logistic}(c_k - \eta_i)"],
    "weibull": [r"y_i &\sim \mathrm{Weibull}(\kappa, e^{\eta_i})"],
}
_SYMBOLS = {"sigma": r"\sigma", "nu": r"\nu", "shape": r"\kappa", "cut": "c_k"}
# The legend names this many columns. The table of coefficients has the rest.
_MAX_NAMED = 8


def _maths(latex: str) -> RichText:
    return RichText((MathsSpan(latex),))


def model(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the model's equations, with a legend. Users' names stay out of the LaTeX."""
    regression, marginal = analysis.result.regression, analysis.result.marginal
    if not (regression and marginal):
        return
    lines = list(_LIKELIHOODS[regression.family])
    legend: list[Inline] = [
        rich(t"{_maths('y_i')} is {code(marginal.response)} in row {_maths('i')}")
    ]
    if regression.known_errors:
        lines = [line.replace(r"\sigma", "s_i") for line in lines]
        legend.append(rich(t"{_maths('s_i')} is its known standard error"))
    if "n_i" in lines[0]:
        legend.append(rich(t"{_maths('n_i')} is its number of trials"))
    terms = [r"b_0"] * (f"b[{INTERCEPT}]" in analysis.parameters)
    if labels := list(coefficients_of(analysis)):
        terms.append(r"\mathbf{x}_i^\top \mathbf{b}" if labels[1:] else "b x_i")
        symbol = _maths(r"\mathbf{x}_i" if labels[1:] else "x_i")
        legend.append(rich(t"{symbol} holds that row's {listed(map(code, labels), _MAX_NAMED)}"))
    if regression.has_offset:
        terms.append("o_i")
        legend.append(rich(t"{_maths('o_i')} is its offset"))
    spreads = []
    for term, spread, words in _groups(regression):
        terms.append(term)
        spreads.append(spread)
        legend.append(words)
    lines += [rf"\eta_i &= {' + '.join(terms) or 0}", *spreads]
    legend += [
        rich(t"{_maths(symbol)} is {code(name)}")
        for name, symbol in _SYMBOLS.items()
        if name in analysis.result.quantities
    ]
    yield Heading("The model")
    rows = " \\\\\n".join(lines)
    yield Prose(f"$$\n\\begin{{aligned}}\n{rows}\n\\end{{aligned}}\n$$", {})
    censored = " A censored row contributes its survival probability to the likelihood."
    said = rich(t"Here {legend[0]}")
    for each in legend[1:]:
        said += "; " + each
    yield Paragraph(said + "." + censored * (regression.events is not None))


def _groups(regression: RegressionResult) -> Iterator[tuple[str, str, Inline]]:
    """Yield each grouping factor's term, the line for its deviations, and their legend."""
    columns: dict[str, list[str]] = {}
    for term in regression.group_terms:
        columns.setdefault(term.group, []).append(term.column)
    for number, (group, own) in enumerate(columns.items(), 1):
        mark, index = (f"^{{({number})}}", f"_{number}") if len(columns) > 1 else ("", "")
        level = f"j{index}[i]"
        words = rich(t"{_maths(level)} is its level of {code(group)}")
        if own == [INTERCEPT]:
            spread = rf"u{mark}_j &\sim \mathrm{{Normal}}(0, \tau{index})"
            yield f"u{mark}_{{{level}}}", spread, words
            continue
        z, u, covariance = rf"\mathbf{{z}}{mark}_i", rf"\mathbf{{u}}{mark}", rf"\Sigma{index}"
        varying = listed(("1" if x == INTERCEPT else code(x) for x in own), _MAX_NAMED)
        words += rich(
            t", {_maths(z)} holds {varying}, and {_maths(covariance)} is the covariance matrix "
            t"built from {code('tau')} and any {code('rho')}"
        )
        spread = rf"{u}_j &\sim \mathrm{{Normal}}(\mathbf{{0}}, {covariance})"
        yield rf"{z} \cdot {u}_{{{level}}}", spread, words


def default_priors(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the priors as a `prior` block that gives the same analysis, if any is a default."""
    priors = analysis.result.prior
    if not (analysis.result.regression and any(each.default for each in priors.values())):
        return
    yield Fold(
        "The default priors",
        "Most defaults are scaled to the data. To keep or change them, paste this block into the "
        "spec.",
        [Listing(yaml_block("prior", {name: each.written for name, each in priors.items()}))],
    )
