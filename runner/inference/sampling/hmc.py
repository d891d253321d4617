"""Hamiltonian Monte Carlo (Neal, 2011), with many short chains in one array.

All chains take the same number of steps, in coordinates that a `Transport` makes close to standard
normal. Each step follows that normal's motion exactly, and adds the pull of what is left (Shahbaba
et al., 2014). The warm-up refits the map to all the chains at once, so it can be brief.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import listing
from runner.core.progress import report_progress
from runner.core.targets import Target
from runner.inference.sampling import bridge
from runner.inference.sampling.diagnostics import (
    Sampled,
    displacement,
    effective_size,
    r_hat,
    shortfall,
    watched,
)
from runner.inference.sampling.transport import Transport
from runner.inference.space import Unresolved
from runner.numerics.parallel import MIN_THREADED_COST, runs_of, threaded_map


class Tuning(NamedTuple):
    """The settings of one attempt."""

    # The iterations of each stage of the warm-up, after which the coordinates are refitted.
    stages: tuple[int, ...]
    acceptance: float
    # The length of a trajectory, in sds. A quarter turn, pi / 2, gives independent normal draws.
    length: float


# The second attempt is for posteriors with funnels or curves, and is about five times as slow.
_ATTEMPTS = Tuning((10, 12, 16), 0.92, 1.75), Tuning((20, 30, 50), 0.97, 3.5)
# After the last stage, the step size alone is tuned for so many iterations.
_SETTLING = 8
# Up to each cost of a gradient, so many chains warm up and so many sample. More of them share out
# numpy's overhead, and fewer waste less on warming up.
_CHAINS = {2_000: (128, 128), 40_000: (64, 128), 200_000: (32, 32), math.inf: (16, 16)}
# Each chain's step is scaled at random within this range, so that none sticks in a narrow place.
_JITTER = 0.7, 1.25
_MAX_STEPS = 128
# A trajectory has diverged if its energy rises by this much, as in Stan.
_DIVERGENT = 1000.0
# So many divergences are enough to show which parameters cause them.
_MAX_TRACED = 500
# The share of trajectories that may diverge, the largest R-hat, and the fewest effective draws.
_MAX_DIVERGENT, _MAX_R_HAT, _MIN_EFFECTIVE = 0.002, 1.05, 300
# A first round has this many draws in all, and no fewer in a chain than R-hat needs.
_FIRST_ROUND, _MIN_LENGTH = 12288, 80
# Sampling stops at this many draws, or when gradients have cost this many rows: about a minute.
_MAX_DRAWS, _BUDGET = 1 << 17, 4e10
# So many numbers are kept at most; past that, the draws are thinned.
_MAX_NUMBERS = 8e7
_SHORT = (
    "Sampling stopped at its time limit, so the Monte Carlo errors are larger than usual. They "
    "are stated beside each number. Set `draws` to sample for longer."
)
_NO_EVIDENCE = (
    "The model has too many parameters for its marginal likelihood to be computed reliably."
)


class _Chains:
    """The state of every chain, as standard coordinates shaped (coordinate, chain)."""

    def __init__(self, target: Target, transport: Transport, x: Numbers, count: int) -> None:
        """The chains start at `x`, and there are `count` of them by the end of the warm-up."""
        self.tuning, self.count = _ATTEMPTS[0], count
        self.step, self.spent = min(0.5, 1.2 / len(x) ** 0.25), 0
        self.move(target, transport, x)

    def move(self, target: Target, transport: Transport, x: Numbers) -> None:
        self.target, self.transport, self.x = target, transport, x
        self.log, self.jacobian = self._log_density(x)
        self.slope = self._gradient(x)

    def _log_density(self, x: Numbers) -> tuple[Numbers, Numbers]:
        positions, bend = self.transport.forward(x)
        log = self.target.log_density(positions)
        return np.where(np.isfinite(log), log, -np.inf), self.transport.log_jacobian(bend)

    def _gradient(self, x: Numbers) -> Numbers:
        """Return the gradient of the log density, less that of a standard normal."""
        positions, bend = self.transport.forward(x)
        return self.transport.gradient(self.target.gradient(positions), bend) + x

    def advance(self, rng: np.random.Generator) -> tuple[Numbers, Numbers]:
        """Make one transition, and return each chain's chance of acceptance and its divergence."""
        chains = self.x.shape[1]
        steps = min(_MAX_STEPS, round(self.tuning.length / self.step))
        sizes, momenta = (
            self.step * rng.uniform(*_JITTER, chains),
            rng.standard_normal(self.x.shape),
        )
        thresholds = -rng.standard_exponential(chains)

        def trajectory(part: slice) -> Numbers:
            x, slope, size, start = (
                self.x[:, part],
                self.slope[:, part],
                sizes[part],
                momenta[:, part],
            )
            momentum = start - size / 2 * slope
            cos, sin = np.cos(size), np.sin(size)
            for _ in range(steps):
                momentum += size * slope
                x, momentum = cos * x + sin * momentum, cos * momentum - sin * x
                slope = self._gradient(x)
            momentum += size / 2 * slope
            log, jacobian = self._log_density(x)
            gain = log + jacobian - self.log[part] - self.jacobian[part]
            gain += (start * start - momentum * momentum).sum(axis=0) / 2
            accepted = gain > thresholds[part]
            pairs = (self.x, x), (self.slope, slope), (self.log, log), (self.jacobian, jacobian)
            for state, proposed in pairs:
                np.copyto(state[..., part], proposed, where=accepted)
            return np.nan_to_num(gain, nan=-np.inf)

        width = chains // 2 if self.target.cost >= MIN_THREADED_COST else chains
        parts = [slice(start, start + width) for start in range(0, chains, width)]
        gains = np.concatenate(threaded_map(trajectory, parts, self.target.cost))
        self.spent += (steps + 1) * chains * self.target.cost
        return np.exp(np.minimum(gains, 0)), gains < -_DIVERGENT

    def tune(self, iterations: int, rng: np.random.Generator) -> Numbers:
        """Adapt the step size, and return the positions of all but the first few iterations."""
        positions, steps = [], []
        for iteration in range(iterations):
            report_progress("Warming up")
            excess = self.advance(rng)[0].mean() - self.tuning.acceptance
            # Rejections grow with the square of the step, which sets how far to move it.
            rejected = (1 - self.tuning.acceptance - excess) / (1 - self.tuning.acceptance)
            self.step *= np.clip(rejected, 0.3, 6) ** -(0.35 if iteration < 4 else 0.15)
            self.step = min(self.step, self.tuning.length / 2)
            if iteration >= iterations // 3:
                positions.append(self.transport.forward(self.x)[0])
                steps.append(self.step)
        self.step = float(np.mean(steps))
        return np.hstack(positions)

    def warm_up(self, rng: np.random.Generator) -> None:
        for iterations in self.tuning.stages:
            # A chain that started where the density is next to nothing would never leave.
            logs = self.log + self.jacobian
            lost = ~(logs > np.median(logs) - 10 * math.sqrt(len(self.x)) - 20)
            if lost.all():
                raise Unresolved("its density can't be computed near its mode")
            self.x[:, lost] = self.x[:, rng.choice(np.flatnonzero(~lost), lost.sum())]
            self.move(self.target, self.transport, self.x)
            target, positions = self.target.recentred(self.tune(iterations, rng))
            transport = Transport.fitted(positions, self.transport.root, positions.shape[1] / 2)
            chains = self.count if iterations == self.tuning.stages[-1] else self.x.shape[1]
            self.move(target, transport, transport.inverse(positions[:, -chains:]))
        self.tune(_SETTLING, rng)

    def worst(self, faults: Mapping[str, float]) -> str:
        """List the parameters whose measure of some fault is near the greatest."""
        names = [name for name, each in faults.items() if not each < max(faults.values()) / 2]
        return listing([each for name in names for each in self.target.names(name)])

    def values(self, draws: Numbers) -> dict[str, Array]:
        """Return the parameters at draws shaped (coordinate, chain, draw)."""
        size, chains, length = draws.shape

        def of_run(x: Numbers) -> dict[str, Array]:
            return self.target.values(self.transport.forward(x.astype(float))[0])

        runs = threaded_map(of_run, runs_of(draws.reshape(size, -1), 50 * size), self.target.cost)
        joined = {name: np.concatenate([run.pop(name) for run in runs]) for name in list(runs[0])}
        return {name: x.reshape(chains, length, x.shape[1]) for name, x in joined.items()}


def sample(
    target: Target,
    mode: Array,
    root: Array,
    draws: int | None,
    with_evidence: bool,
    rng: np.random.Generator,
) -> Sampled:
    """Draw from a target, starting from its Laplace approximation, until the errors are small.

    Raises `Unresolved` if the chains diverge, or disagree, under both tunings.
    """
    first, count = next(counts for cost, counts in _CHAINS.items() if target.cost <= cost)
    x = rng.standard_normal((mode.size, first))
    chains = _Chains(target, Transport.normal(mode, root), x, count)
    try:
        return _attempt(chains, draws, with_evidence, rng)
    except Unresolved:
        if chains.spent > _BUDGET:
            raise
    chains.tuning, chains.spent = _ATTEMPTS[1], 0
    return _attempt(chains, draws, with_evidence, rng)


def _attempt(
    chains: _Chains, wanted: int | None, with_evidence: bool, rng: np.random.Generator
) -> Sampled:
    chains.warm_up(rng)
    count = chains.x.shape[1]
    kept: list[tuple[Numbers, Numbers]] = []
    goal = max(_MIN_LENGTH, math.ceil(max(wanted or 0, _FIRST_ROUND) / count))
    budget = _BUDGET * max(1, (wanted or 0) / _MIN_EFFECTIVE / 4)
    done, divergent, thinning = 0, 0, 1
    # A chain that diverged stays where its trajectory started.
    starts: list[Numbers] = []
    while True:
        while done < goal and (chains.spent < budget or done < _MIN_LENGTH):
            report_progress("Sampling", done / goal)
            diverged = chains.advance(rng)[1]
            if diverged.any() and divergent < _MAX_TRACED:
                starts.append(chains.x[:, diverged])
            divergent += int(diverged.sum())
            if done % thinning == 0:
                kept.append((chains.x.astype(np.float32), chains.log.copy()))
            if len(kept) * chains.x.size > _MAX_NUMBERS and len(kept) > 2 * _MIN_LENGTH:
                kept, thinning = kept[::2], 2 * thinning
            done += 1
        draws, logs = (np.stack(each, axis=-1) for each in zip(*kept, strict=True))
        values = chains.values(draws)
        if divergent > _MAX_DIVERGENT * done * count:
            own = chains.values(np.hstack(starts)[:, None])
            names = chains.worst({k: displacement(x, own[k]) for k, x in values.items()})
            raise Unresolved(
                f"{divergent / done / count:.1%} of the sampler's transitions were divergent, "
                f"mostly at extreme values of {names}, so it may have missed a part of the "
                "posterior"
            )
        needed = shortfall(followed := watched(values))
        if needed <= 1 or chains.spent >= budget or done * count >= _MAX_DRAWS:
            break
        if needed > _MAX_DRAWS / (done * count) * 2 and chains.tuning is _ATTEMPTS[0]:
            raise Unresolved("the chains mix too slowly")
        # The worst of many noisy errors overstates the need, so it is approached in steps.
        growth = min(1.1 * needed**0.7, 3)
        goal = min(math.ceil(done * growth), math.ceil(_MAX_DRAWS / count))
    del kept
    followed = np.concatenate([followed, logs[:, :, None]], axis=2)
    worst, effective = float(r_hat(followed).max()), float(effective_size(followed).min())
    if not (worst < _MAX_R_HAT and effective > _MIN_EFFECTIVE):
        names = chains.worst({k: shortfall(watched({k: x})) for k, x in values.items()})
        raise Unresolved(
            f"the {count} chains have not converged for {names} (R-hat {worst:.2f}, effective "
            f"sample size {effective:,.0f})"
        )
    notes, evidence = (_SHORT,) * (needed > 2 and chains.spent >= budget), None
    if with_evidence:
        evidence = bridge.log_evidence(
            chains.target, chains.transport, draws, logs, budget / 8, rng
        )
        notes += (_NO_EVIDENCE,) * (evidence is None)
    return Sampled("hmc", values, evidence, effective, notes)
