"""The hierarchical learner by Markov chain Monte Carlo, as in Appendix A of Lucas et al. (2014)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from blicket.errors import BlicketError, Unconverged
from blicket.inference.arrays import Array
from blicket.inference.hypotheses import CHAIN_STREAM, Density, Hypotheses
from blicket.inference.samplers import run_chains
from blicket.models.learner import Beliefs, MonteCarloBeliefs, Query
from blicket.models.machine.evidence import Evidence, NamedGraph, Request, planner
from blicket.models.machine.monte_carlo import Sampler, estimate
from blicket.models.parameters import Parameter, Values, whole_number
from blicket.progress import track

MAX_SAMPLED = 100  # objects of unknown label among one phase's objects
_MAX_STEPS = 50_000_000  # every sweep is kept, so this bounds memory
_CONVERGED = 1.01  # the largest R-hat
_RETRY_FACTOR = 4  # times as many steps, which halves the Monte Carlo error

STEPS = Parameter("steps", 500_000, 500_000, 500_000, allowed=f"[1000, {_MAX_STEPS}]")
RETRIES = Parameter("retries", 2, 2, 2, allowed="[0, 10]")
CHAINS = Parameter("chains", 16, 16, 16, allowed="[4, 1000]")


@dataclass(frozen=True)
class Mcmc(Sampler):
    """Estimates the exact learner's beliefs, from `steps` steps shared among `chains` chains.

    Chains that disagree are run again four times as long, up to `retries` times.
    """

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.exact.parameters, STEPS, CHAINS, RETRIES)

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        return _Beliefs(self, queries, seed)


def _key(query: Query, evidence: Evidence) -> object:
    """Queries share chains if they have the same evidence and add the same untested objects to it."""
    run = evidence.runs[-1]
    if (size := len(run.objects) - len(run.told)) > MAX_SAMPLED:
        raise BlicketError(f"{size} objects are past the sampler's limit of {MAX_SAMPLED}. Use fewer.")
    return evidence.phases, evidence.untested(query.objects)


def _job(key: object, requests: list[Request]) -> tuple[NamedGraph, list[Request]]:
    query, evidence, _ = requests[0]
    return evidence.graph(asked=query.objects), requests


class _Beliefs(MonteCarloBeliefs):
    """The beliefs of `Mcmc`, with a part for each chain."""

    def __init__(self, learner: Mcmc, queries: Sequence[Query], seed: int) -> None:
        self.learner, self.width, self.seed = learner, sum(query.width for query in queries), seed
        self.plan = planner(queries, learner.exact.family.uses_total, _key, _job)
        self.run = lru_cache(maxsize=1)(self._run)  # the errors are asked for just after the beliefs

    def parts(self, values: Values) -> tuple[Array, tuple[str, ...]]:
        return self.run(tuple((name, float(column[0])) for name, column in values.items()))

    def _run(self, setting: tuple[tuple[str, float], ...]) -> tuple[Array, tuple[str, ...]]:
        values = {name: np.array([value]) for name, value in setting}
        (form, prior), exponent = self.learner.exact.priors(values), 1 / values["temperature"][0]
        least, count, retries = (whole_number(values, name) for name in ("steps", "chains", "retries"))
        lengths = sorted({min(least * _RETRY_FACTOR**retry, _MAX_STEPS) for retry in range(retries + 1)})
        from_prior = Hypotheses.from_prior(form, prior, exponent, count, self.seed)
        beliefs, r_hats = np.empty((count, self.width)), []
        for named, requests in track(self.plan(values["memory"][0]), "Sampling"):
            density = Density.of(named.graph, form, prior, exponent)
            for steps in lengths:
                rng = np.random.default_rng([self.seed, CHAIN_STREAM])
                chains = run_chains(density, from_prior.extend(density, prior, rng), steps, rng)
                if chains.r_hat <= _CONVERGED:
                    break
            r_hats.append((chains.r_hat, steps, requests[0].query.place))
            for query, _, columns in requests:
                if query.belief == "judgment":
                    beliefs[:, columns] = chains.marginals[:, named.columns(query.objects)]
                else:
                    beliefs[:, columns] = estimate(query, named, chains.draws, form, prior, count)
        worst, steps, place = max(r_hats)
        note = f"The largest R-hat is {worst:.3f}, from {steps:,} steps in {count} chains."
        if not worst <= _CONVERGED:
            note = (
                f"The chains have not converged in {place}, so neither their answers nor their errors can be "
                f"trusted. {note} Raise steps until it is below {_CONVERGED}."
            )
            # `predict` and a fit return no notes of ours. The empty place keeps a line of code out of it.
            warnings.warn_explicit(note, Unconverged, "blicket", 0)
        return beliefs, (note,)
