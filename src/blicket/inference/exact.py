"""The hierarchical model by deterministic integration, refined until its own error estimate is small."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import IMPOSSIBLE, Array, distinct_rows, safe_log
from blicket.inference.forms import Form
from blicket.inference.lattice import Axis, Warp, atoms, reach, span
from blicket.inference.priors import Prior, Priors
from blicket.inference.scenes import Scene
from blicket.inference.tables import Tabulator, classes_for
from blicket.progress import track

# The alternating sum is the error of a rule with twice the spacing. Ours is roughly its square.
_TOLERANCE = 3e-4
_ROUGH_TOLERANCE = 3e-8  # but as large as that sum, if the form has a kink or a jump
_HASTY_TOLERANCE = 2e-2
_SPACING = 0.8
_NEGLIGIBLE = 18  # nats below the evidence
_MAX_NODES = 3_000_000
_SLAB = 2**22  # table elements held at once

Grid = tuple[Axis, Axis]

# glibc hands big blocks back to the system, and so faults them in afresh for every table, unless it has freed a
# bigger one before (M_MMAP_THRESHOLD in mallopt(3)). This one is never touched, so it costs no memory.
np.empty(30 * 2**20, np.uint8)


class ZeroProbability(BlicketError):
    """The model cannot produce the evidence."""


@dataclass(frozen=True, eq=False)
class Solution:
    """One scene under one prior, with the grid that resolves it."""

    probabilities: Array
    log_evidence: float
    grid: Grid
    slack: float
    marginals: tuple[Array, Array]  # posterior mass at each axis's nodes
    totals: Array  # posterior over the number of blickets, if the scene has no rows


@dataclass(frozen=True, eq=False)
class _Sums:
    probabilities: Array  # (batch, rows)
    log_evidence: Array
    errors: Array  # (batch, 2): what each axis's spacing is blamed for
    lost: Array  # whether underflow may have eaten a row
    mass: Array  # the first prior's posterior over nodes
    totals: Array


def spacing(sharpness: Array | float, events: float) -> Array:
    """A spacing fine enough for a prior and that much evidence, on a ladder so that grids are reused."""
    wanted = _SPACING / np.sqrt(sharpness + 3.5 + 0.04 * events + 0.16 * max(events - 40, 0))
    return 2 ** (np.floor(8 * np.log2(wanted)) / 8)


def _first_slack(scene: Scene) -> float:
    """A first guess at how far into the prior's tails we must go, on a ladder too."""
    return 2 ** max(5, math.ceil(2 * math.log2(_NEGLIGIBLE + 1.4 * scene.objects)) / 2)


def warps(form: Form, first: Prior, second: Prior, scene: Scene) -> list[Warp | None]:
    """Scales on which a scene's integrand is smooth under all of these priors."""
    if first.extreme or second.extreme:
        raise BlicketError("a prior is too narrow or too extreme to integrate. Use a more moderate one.")
    found: list[Warp | None] = []
    for axis, prior in enumerate((first, second)):
        if prior.family == "choice":
            found.append(None)
            continue
        low, high = min(prior.centre.min() - 2, -3), max(prior.centre.max() + 2, 3)
        steps: tuple[tuple[int, float], ...] = ()
        if form.logistic and axis == 0:
            low = min(low, -second.window(5)[1])  # a gain matters once it reaches 1 / bias
        elif form.logistic:
            width = 2.0 ** min(-1, math.floor(math.log2(3) - first.window(8)[1] / math.log(2)))
            low = min(low, math.log(width) - 1)
            # The rule changes at a bias of 1 and of 2, which needs nodes far closer than any step does.
            cuts = 2 * scene.asks_rule
            steps = tuple((n, 1e-9 if n <= cuts else width) for n in range(1, max(scene.widest, cuts) + 1))
        found.append(Warp(prior.family, math.floor(low), math.ceil(high) * (prior.family == "beta"), steps))
    return found


class Integrator:
    """Integrates scenes for one form, with the belief raised to a power (1 / temperature).

    `hasty` is for the priors that a search meets under which the evidence is very unlikely. It starts further
    into their tails, on coarser grids, and allows an error of about 1e-4.
    """

    def __init__(self, form: Form, power: float, hasty: bool = False) -> None:
        self.form, self.power, self._hasty = form, power, hasty
        self._tolerance = (_HASTY_TOLERANCE if hasty else _TOLERANCE) if form.smooth else _ROUGH_TOLERANCE
        self._tabulators: dict[tuple[Axis, Axis, int, int, float, bool], Tabulator] = {}

    def __call__(self, scene: Scene, priors: Priors) -> tuple[Array, Array]:
        """The rows' probabilities (batch, rows), and the log evidence (batch,)."""
        probabilities, log_evidence = np.empty((len(priors), len(scene.rows))), np.empty(len(priors))
        unsolved, slack = np.ones(len(priors), bool), _first_slack(scene) * (1 + 2 * self._hasty)

        def share(rows: Array, grid: Grid, slack: float) -> None:
            sums = self._sums(scene, priors[rows], grid, slack)
            probabilities[rows], log_evidence[rows] = sums.probabilities, sums.log_evidence
            cut_off = self._slack(scene, priors[rows], sums) > slack
            unsolved[rows] = (sums.errors.max(1) > self._tolerance) | sums.lost | cut_off

        if len(priors) > 1 and not any(prior.extreme for prior in priors.tempered(self.power)):
            # Priors that need about the same spacing share a table.
            levels = [
                np.log2(spacing(p.sharpness, self.power * scene.events)) for p in priors.tempered(self.power)
            ]
            firsts, which = distinct_rows(np.floor(np.stack(levels, 1)) * (not self._hasty))
            for rows in (np.flatnonzero(which == group) for group in range(len(firsts))):
                grid = self._grid(scene, priors[rows], slack, 1) if len(rows) > 1 else None
                if grid and _nodes(grid) <= 5000 * len(rows):
                    share(rows, grid, slack)
        for row in track(np.flatnonzero(unsolved).tolist(), "Priors"):
            if not unsolved[row]:
                continue
            solution, unsolved[row] = self.solve(scene, priors[row : row + 1], slack), False
            probabilities[row], log_evidence[row] = solution.probabilities, solution.log_evidence
            # The other rows of a gradient are so near that the same grid resolves them.
            if self._hasty and len(rows := np.flatnonzero(unsolved & priors.near(row))) > 2:
                share(np.append(rows, row), solution.grid, solution.slack)
                unsolved[row] = False
        return probabilities, log_evidence

    def solve(self, scene: Scene, prior: Priors, slack: float = 0) -> Solution:
        """One scene under one prior. A large grid starts coarse and is refined only where there is mass."""
        events, slack = self.power * scene.events, slack or _first_slack(scene)
        coarsening = 2 ** int(math.log2(1 + events / 50) / 2)
        grid = self._grid(scene, prior, slack, coarsening)
        while True:
            if grid is None or _nodes(grid) > _MAX_NODES or max(map(len, grid)) > _MAX_NODES // 10:
                raise BlicketError(
                    "the belief cannot be integrated to an error of 1e-6. Use a more moderate prior, "
                    "or a form that is smooth in its parameters."
                )
            sums = self._sums(scene, prior, grid, slack)
            if sums.log_evidence[0] < IMPOSSIBLE * 1e-15:
                if any(len(classes_for(self.form, b).totals) > 32 for b in scene.blocks) and slack < 1e4:
                    return self.solve(scene, prior, 1e4)  # perhaps only skipped assignments are possible
                raise ZeroProbability(
                    "the model gives this evidence probability zero. Check the events, or allow for "
                    "exceptions with a noise or background above 0."
                )
            if sums.lost[0]:
                raise BlicketError("the rate's prior is too extreme for this many objects. Use a milder one.")
            if (needed := self._slack(scene, prior, sums)[0]) > slack:
                return self.solve(scene, prior, min(4 * slack, 8 * math.ceil(needed / 8 + 0.25)))
            marginals = sums.mass.sum(1), sums.mass.sum(0)
            halve = (sums.errors[0] > self._tolerance) | (coarsening > 1)
            if not halve.any():
                return Solution(
                    sums.probabilities[0], sums.log_evidence[0], grid, slack, marginals, sums.totals
                )
            # A peak between nodes can stand above them, by no more than its curvature allows.
            curvature = events + needed + sum(p.sharpness[0] for p in prior.tempered(self.power))
            hidden = curvature * (grid[0].spacing + grid[1].spacing) ** 2 / 8
            keep = [safe_log(mass) > -_NEGLIGIBLE - 6 - hidden for mass in marginals]
            grid = grid[0].around(keep[0], halve[0]), grid[1].around(keep[1], halve[1])
            coarsening = max(1, coarsening // 2)

    def slabs(
        self, grid: Grid, slack: float, depth: int, mild: bool = False
    ) -> Iterator[tuple[slice, Tabulator]]:
        """Parts of the first axis small enough that tables `depth` deep fit in memory."""
        step = min(len(grid[0]), max(1, _SLAB // (depth * len(grid[1]))))
        for start in track(range(0, len(grid[0]), step), "Integrating"):
            key, part = (*grid, start, step, slack, mild), slice(start, start + step)
            if key not in self._tabulators:
                if len(self._tabulators) >= 4:
                    del self._tabulators[next(iter(self._tabulators))]
                self._tabulators[key] = Tabulator(
                    self.form, grid[0].values[part], grid[1].values, self.power, slack, mild
                )
            yield part, self._tabulators[key]

    def _grid(self, scene: Scene, priors: Priors, slack: float, coarsening: int) -> Grid | None:
        axes, tempered, events = [], priors.tempered(self.power), self.power * scene.events
        for prior, warp in zip(tempered, warps(self.form, *tempered, scene), strict=True):
            if warp is None:
                axes.append(atoms(prior.atoms))
                continue
            step = coarsening * float(spacing(prior.sharpness.max(), events))
            if warp.steps:  # a narrow prior's fine spacing is wasted on them
                warp = replace(
                    warp, stretch=2 ** math.ceil(math.log2(step / coarsening / spacing(0, events)))
                )
            step *= 1 + 0.75 * self._hasty
            first, last = reach(warp, step, prior.window(slack))
            if last - first > _MAX_NODES // 30:
                return None
            axes.append(span(warp, step, first, last))
        return axes[0], axes[1]

    def _slack(self, scene: Scene, priors: Priors, sums: _Sums) -> Array:
        """The slack at which all that was cut off, at its greatest possible likelihood, is negligible."""
        ceiling = sum(
            classes_for(self.form, block).log_ceiling(self.power) * n
            for block, n in Counter(scene.blocks).items()
        )
        rate = self.power * priors.log_assignment(scene.objects, scene.blickets, scene.non_blickets).max(1)
        return _NEGLIGIBLE + ceiling + rate - sums.log_evidence

    def _sums(self, scene: Scene, priors: Priors, grid: Grid, slack: float) -> _Sums:
        tempered = priors.tempered(self.power)
        logs = [a.log_weights(p) - p.log_normaliser()[:, None] for a, p in zip(grid, tempered, strict=True)]
        # The priors' envelope goes into the table, so that a belief deep in their tails does not underflow.
        envelopes = [log.max(0) for log in logs]
        first, second = (
            np.exp(x - e)[:, None] * a.signs for x, e, a in zip(logs, envelopes, grid, strict=True)
        )
        log_rate = self.power * priors.log_assignment(scene.objects, scene.blickets, scene.non_blickets)
        rate = np.exp(log_rate - log_rate.max(1, keepdims=True))

        lines, counts = 1 + len(scene.rows), scene.objects + 1
        sums, shift = np.zeros((len(priors), 2, lines, 2)), -np.inf
        mass, totals = np.zeros((len(grid[0]), len(grid[1]))), np.zeros(counts)
        mild = np.abs(np.diff(log_rate)).max(initial=0) * max(block.size for block in scene.blocks) < 45
        # With one prior the rate can be summed out before the table is made, which shrinks it.
        at_once = rate[0] if len(priors) == 1 and scene.rows else None
        if at_once is not None:
            rate, counts, totals = np.ones((1, 1)), 1, np.zeros(1)
        depth = max(lines * counts, scene.objects + (len(scene.blocks) > 1) * lines * scene.blocks[-1].size)
        for part, tabulator in self.slabs(grid, slack, depth, mild):
            values, log_scale = tabulator.scene(scene, at_once)
            log_scale = log_scale.reshape(-1, len(grid[1])) + envelopes[0][part, None] + envelopes[1]
            if (top := log_scale.max()) > shift:
                for running in (sums, mass, totals):
                    running *= math.exp(shift - top)
                shift = top
            scale = np.exp(log_scale - shift).ravel()
            mass[part] = (rate[0] @ values[0] * scale).reshape(log_scale.shape)
            totals += values[0] @ scale * rate[0]
            if len(priors) == 1:
                values, by_count = rate @ values, np.ones((1, 1))
            else:
                by_count = rate
            values = (values * scale).reshape(-1, len(grid[1]))
            step = max(1, 2**17 // len(values))
            for rows in (slice(start, start + step) for start in range(0, len(priors), step)):
                inner = second[rows].reshape(-1, len(grid[1])) @ values.T
                outer = inner.reshape(len(inner) // 2, -1, len(log_scale)) @ first[rows, :, part].mT
                outer = outer.reshape(len(outer), 2, lines, -1, 2)
                sums[rows] += np.einsum("bslmf,bm->bslf", outer, by_count[rows])

        evidence = np.maximum(sums[:, 0, 0, 0], 1e-300)
        ratios = sums / evidence[:, None, None, None]
        wobble = np.abs(ratios).max(2)  # (batch, second axis's sign, first axis's sign)
        return _Sums(
            np.clip(ratios[:, 0, 1:, 0], 0, 1),
            np.log(evidence) + shift + log_rate.max(1),
            np.stack([wobble[:, :, 1].max(1), wobble[:, 1].max(1)], 1),
            evidence < 1e-200,
            mass / evidence[0],
            totals / evidence[0],
        )


def _nodes(grid: Grid) -> int:
    return len(grid[0]) * len(grid[1])
