"""The logistic model in memo, on the grids of `peer_grid`, with JAX for batches of priors and for gradients."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import peer_grid
from jax.scipy.special import log_ndtr, logsumexp, ndtri
from memo import memo

# memo's domains are globals, which it reads whenever it compiles for arguments of new shapes.
LABELS = NODES = np.arange(1)


@jax.jit
def likelihood(z, node, counts, logs):
    return jnp.exp(jnp.maximum(sum(counts[z, k] * logs[k, node] for k in range(len(logs))), -60))


@jax.jit
def given_total(z, node, totals, rest):
    return rest[totals[z], node]


@memo
def outcomes[z: LABELS, node: NODES](counts: ..., logs: ...):
    return likelihood(z, node, counts, logs)


@memo
def belief[z: LABELS](counts: ..., logs: ..., totals: ..., rest: ...):
    """The unnormalised posterior. `rest` has the priors and the earlier phases, by this phase's blickets."""
    world: knows(z)
    world: chooses(node in NODES, wpp=1)
    return E[likelihood(z, world.node, counts, logs) * given_total(z, world.node, totals, rest)]


def over(counts, logs):
    global LABELS, NODES
    LABELS, NODES = np.arange(len(counts)), np.arange(logs.shape[1])
    return counts, logs


def phase_table(logs, counts, asked):
    size = len(counts).bit_length() - 1
    labels = np.arange(len(counts)) >> np.arange(size)[:, None] & 1
    rows = np.vstack([np.ones(len(counts)), *labels[: asked * size]])
    by_total = rows[:, None] * (labels.sum(0) == np.arange(size + 1)[:, None])
    return by_total.astype(logs.dtype) @ outcomes(*over(counts, logs))


def convolved(earlier, table):
    width = table.shape[1]
    return sum(
        jnp.pad(table[:, t, None] * earlier, ((0, 0), (t, width - 1 - t), (0, 0))) for t in range(width)
    )


def product(logs, phases):
    found = jnp.ones((1, 1, logs.shape[1]), logs.dtype)
    for counts in phases:
        found = convolved(found, phase_table(logs, counts, False))
    return found


@jax.jit
def _table(logs, phases):
    return convolved(product(logs, phases[:-1]), phase_table(logs, phases[-1], True))


def counted(grid, design):
    found = {events: peer_grid.histograms(events)[1].astype(grid.precision) for events in set(design[0])}
    return [found[events] for events in design[0]]


def table(grid, design):
    found = _table(grid.logs, counted(grid, design))
    return found.reshape(*found.shape[:2], *grid.shape)


@partial(jax.jit, static_argnums=(0, 1))
def _one(grid, sorted_counts, phases, prior):
    logs, size = jnp.asarray(grid.logs), len(phases[-1]).bit_length() - 1
    before = product(logs, phases[:-1])[0]
    rate = peer_grid.rates(prior[None], len(before) - 1 + size, sorted_counts, jnp)[0]
    gain, bias = grid.weights(prior[None], jnp)
    rest = rate[np.add.outer(range(size + 1), range(len(before)))] @ before * jnp.outer(gain, bias).ravel()
    parts = phases[-1].reshape(-1, min(len(phases[-1]), 256), len(logs))
    totals = np.bitwise_count(np.arange(len(phases[-1]))).reshape(len(parts), -1)
    mass = jax.lax.map(lambda part: belief(*over(part[0], logs), part[1], rest), (parts, totals)).ravel()
    return mass @ (jnp.arange(len(mass))[:, None] >> jnp.arange(size) & 1) / mass.sum()


def one(grid, design, prior):
    return np.asarray(_one(grid, design[1], counted(grid, design), prior))


def contracted(grid, priors, flat, shapes):
    """Predictions from tables stacked as (bias, lines × gain), given each one's rows, totals and sorted counts."""
    gain, bias = grid.weights(priors, jnp)
    sums = ((bias @ flat).reshape(len(priors), -1, grid.shape[0]) * gain[:, None]).sum(2)
    found, start = [], 0
    for rows, totals, counts in shapes:
        part = sums[:, start : (start := start + rows * totals)].reshape(-1, rows, totals)
        part = (part * peer_grid.rates(priors, totals - 1, counts, jnp)[:, None]).sum(2)
        found.append(part[:, 1:] / part[:, :1])
    return jnp.hstack(found)


def stacked(grid, designs):
    tables = [np.asarray(table(grid, design)) for design in designs]
    flat = np.vstack([np.maximum(t / t.max(), 1e-12).reshape(-1, grid.shape[1]) for t in tables]).T
    return jnp.asarray(flat), tuple((*t.shape[:2], d[1]) for t, d in zip(tables, designs, strict=True))


@partial(jax.jit, static_argnums=(0, 3))
def _many(grid, priors, flat, shapes):
    parts = priors.reshape(-1, 100, 6)  # these stay in cache
    return jax.lax.map(lambda part: contracted(grid, part, flat, shapes), parts).reshape(len(priors), -1)


def many(grid, design):
    kept = stacked(grid, [design])
    return lambda priors: np.asarray(_many(grid, priors, *kept))


def natural(x):
    """Priors from their logs, and the logit of the rate's mean."""
    return jnp.exp(x).at[..., 4].set(jax.nn.sigmoid(x[..., 4]))


@partial(jax.jit, static_argnums=(1, 3))
@jax.value_and_grad
def _loss(x, grid, flat, shapes, yes, no, centre):
    chances = contracted(grid, natural(x)[None], flat, shapes)[0]
    return ((x - centre) ** 2).sum() / 8 - yes @ jnp.log(chances) - no @ jnp.log1p(-chances)


_NODES, _SHARES = np.polynomial.hermite_e.hermegauss(16)  # as many as blicket starts with


@partial(jax.jit, static_argnums=(1, 3))
@jax.value_and_grad
def _people_loss(x, grid, flat, shapes, patterns, counts, centre):
    """People who answered alike are pooled, and each one's tendency is summed out."""
    chances, sd = contracted(grid, natural(x[:6])[None], flat, shapes)[0], x[6]
    latent = jnp.sqrt(1 + sd**2) * ndtri(chances.clip(1e-6, 1 - 1e-6))[:, None] + sd * _NODES
    logs = (patterns > 0) @ log_ndtr(latent) + (patterns < 0) @ log_ndtr(-latent) + np.log(_SHARES)
    return ((x[:6] - centre) ** 2).sum() / 8 + (sd - 1) ** 2 / 4.5 - logsumexp(logs, 1) @ counts


_predicted = jax.jit(lambda x, grid, *kept: contracted(grid, natural(x), *kept), static_argnums=(1, 3))


def fit(grid, designs, answers, starts, centre, bounds, tolerance=1e-8):
    """Each group's predictions at its best penalized likelihood.

    A group's `answers` are its counts of yes and of no or, with a seventh parameter, its patterns and their counts.
    """
    from scipy.optimize import minimize

    kept, best = stacked(grid, designs), []

    def loss(x, *own):
        value, gradient = (_loss if len(x) == 6 else _people_loss)(x, grid, *kept, *own, centre)
        return float(value), np.asarray(gradient, float)

    for counts in answers:
        found = [
            minimize(loss, x, tuple(counts), "L-BFGS-B", True, bounds=bounds, tol=tolerance) for x in starts
        ]
        best.append(min(found, key=lambda result: result.fun).x[:6])
    return np.asarray(_predicted(np.array(best), grid, *kept))
