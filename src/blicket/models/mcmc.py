"""The hierarchical learner by Markov chain Monte Carlo, as in Appendix A of Lucas et al. (2014)."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from blicket.errors import BlicketError, at
from blicket.inference.arrays import Array
from blicket.inference.chains import sample
from blicket.models.learner import Beliefs, Query, Simulation
from blicket.models.parameters import Parameter, Values
from blicket.models.sampled import Sampler, Seen, read, whole_number
from blicket.progress import track

MAX_SAMPLED = 100  # objects of unknown label among one phase's objects
_MAX_STEPS = 50_000_000
_CONVERGED = 1.01  # the largest R-hat

STEPS = Parameter("steps", 500_000, 500_000, 500_000, allowed=f"[1000, {_MAX_STEPS}]")
RETRIES = Parameter("retries", 2, 2, 2, allowed="[0, 10]")
CHAINS = Parameter("chains", 16, 16, 16, allowed="[4, 1000]")


class Unconverged(UserWarning):
    """The chains disagree, so their answers and errors cannot be trusted."""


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


class _Beliefs(Simulation):
    def __init__(self, learner: Mcmc, queries: Sequence[Query], seed: int) -> None:
        self.learner, self.queries, self.seed = learner, queries, seed
        self.plan = lru_cache(maxsize=4)(self._plan)
        self.run = lru_cache(maxsize=1)(self._run)  # the errors are asked for just after the beliefs
        self.plan(1.0)  # refuses at once what is too large

    def _plan(self, memory: float) -> list[tuple[Seen, list[int]]]:
        """Each distinct body of evidence, and the queries that its chains answer."""
        see = lru_cache(maxsize=None)(
            lambda phases, new: Seen.of(phases, memory, self.learner.exact.family.whole, new=new)
        )
        asking = defaultdict(list)
        for index, query in enumerate(self.queries):
            phases = query.seen()
            seen = see(phases, ())
            if (size := sum(seen.keys[item][0] == seen.run for item in seen.graph.free)) > MAX_SAMPLED:
                with at(query.place):
                    raise BlicketError(
                        f"{size} objects are past the sampler's limit of {MAX_SAMPLED}. Use fewer."
                    )
            asking[phases, seen.untested(query)].append(index)
        return [(see(*key), indexes) for key, indexes in asking.items()]

    def parts(self, values: Values) -> tuple[Array, tuple[str, ...]]:
        return self.run(tuple((name, float(column[0])) for name, column in values.items()))

    def _run(self, setting: tuple[tuple[str, float], ...]) -> tuple[Array, tuple[str, ...]]:
        values = {name: np.array([value]) for name, value in setting}
        form, prior = self.learner.exact.priors(values)
        least, count, retries = (whole_number(values, name) for name in ("steps", "chains", "retries"))
        lengths = sorted({min(least * 4**retry, _MAX_STEPS) for retry in range(retries + 1)})
        power = 1 / values["temperature"][0]
        found, r_hats = {}, []
        for seen, indexes in track(self.plan(values["memory"][0]), "Sampling"):
            for steps in lengths:
                if (
                    chains := sample(seen.graph, form, prior, power, steps, count, self.seed)
                ).r_hat <= _CONVERGED:
                    break
            r_hats.append((chains.r_hat, steps, self.queries[indexes[0]].place))
            for index in indexes:
                if (query := self.queries[index]).kind == "judgment":
                    found[index] = chains.chances[:, seen.columns(query)]
                else:
                    found[index] = read(query, seen, chains.held, form, prior, count)
        worst, steps, place = max(r_hats)
        note = f"The largest R-hat is {worst:.3f}, from {steps:,} steps in {count} chains."
        if not worst <= _CONVERGED:
            note = (
                f"The chains have not converged in {place}, so neither their answers nor their errors can be "
                f"trusted. {note} Raise steps until it is below {_CONVERGED}."
            )
            # `predict` and a fit return no notes of ours. The empty place keeps a line of code out of it.
            warnings.warn_explicit(note, Unconverged, "blicket", 0)
        return np.hstack([found[index] for index in range(len(self.queries))]), (note,)
