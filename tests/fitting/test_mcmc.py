"""Both kinds of move, on densities whose moments are known."""

import numpy as np
import pytest
from scipy import stats

from blicket import BlicketError
from blicket.fitting import mcmc


class Banana:
    """x0 and x1 - x0² / 2 are standard normal, and so is each further coordinate less the one before."""

    def whitened(self, x):
        return np.column_stack([x[:, 0], x[:, 1] - x[:, 0] ** 2 / 2, np.diff(x[:, 1:])])

    def __call__(self, x):
        return -(self.whitened(x) ** 2).sum(1) / 2

    def with_gradient(self, x):
        z = self.whitened(x)
        gradient = -z
        gradient[:, 0] += z[:, 1] * x[:, 0]
        gradient[:, 1:-1] += z[:, 2:]
        return self(x), gradient


@pytest.mark.parametrize("moves", ["jumps", "trajectories", "both"])
def test_a_curved_ridge(moves, monkeypatch):
    """The guesses are off centre and far too narrow."""
    if moves == "jumps":
        monkeypatch.setattr(mcmc, "_trajectory", None)
    else:
        monkeypatch.setattr(mcmc, "_MIN_EFFICIENCY", 1)
    if moves == "trajectories":
        monkeypatch.setattr(mcmc, "_jumps", lambda density, proposal, state, count, rng: [state] * count)
    rng = np.random.default_rng(0)
    z = Banana().whitened(mcmc.sample(Banana(), rng.normal(1, 0.3, (80, 4)), rng).reshape(-1, 4))
    levels = [0.025, 0.25, 0.5, 0.75, 0.975]
    below = (z[:, :, None] < stats.norm.ppf(levels)).mean(0)
    assert (np.abs(below - levels) < 4 * np.sqrt(np.multiply(levels, levels[::-1]) / 800)).all()


def test_separate_modes_get_their_shares():
    def density(x):
        return np.logaddexp(np.log(0.2) - ((x + 4) ** 2).sum(1) / 2, np.log(0.8) - ((x - 4) ** 2).sum(1) / 2)

    rng = np.random.default_rng(0)
    guesses = rng.normal(size=(80, 2)) + np.repeat([-4, 4], 40)[:, None]
    assert (mcmc.sample(density, guesses, rng)[..., 0] < 0).mean() == pytest.approx(0.2, abs=0.03)


def test_chains_that_disagree_are_refused(monkeypatch):
    monkeypatch.setattr(mcmc, "_either", lambda moves, new, old: old)
    monkeypatch.setattr(mcmc, "_PROPOSALS", 1)
    monkeypatch.setattr(mcmc, "MAX_STEPS", 2000)
    rng = np.random.default_rng(0)
    with pytest.raises(BlicketError, match="did not converge in 2,000 steps"):
        mcmc.sample(Banana(), rng.normal(size=(80, 2)), rng)
