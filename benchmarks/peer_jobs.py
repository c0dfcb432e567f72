"""The jobs of `peers.py`: their inputs, their true answers, and the grids that the peers are given.

Run: python benchmarks/peer_jobs.py [JOB …]    to search afresh for the smallest grids that reach the error

The true answers come from `peer_grid` on a very fine grid, so they owe nothing to the package's engine.
"""

import csv
import sys
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import peer_grid
from peer_grid import Grid

ERROR = 1e-6
CHILDREN = np.array([1.2, 1.3, 1.2, 1.9, 0.5, 9])
TRAINING = {"conjunctive": "A- B- C- AB- AC+ BC-", "disjunctive": "A+ B- C+ AB+ AC+ BC+", "baseline": ""}
PAPER = ([TRAINING["conjunctive"]] * 2 + ["D- D- D- E- DF+ DEF+ DF+"], (1, 4))
SIXTEEN = (
    "ACO+ O- EHM- CFGH+ JP+ A- CP- BHO+ AHNO+ DHJN+ E- AILO+ HIKP- H- D- BNOP+ M- CHJ+ BD+ AGM+ AENO+ "
    "KN+ BDMP+ J+ DEGN+ GM- FHKP- AGKP+ BDN+ DIP+"
)
ROUNDS = 7  # the first warms up

# The prior's centre and the bounds of `blicket fit`, as logs, and as a logit for the rate's mean.
CENTRE = np.log([2, 4, 1, 1, 1, 4])
BOUNDS = np.log([(0.05, 20), (0.001, 400), (0.05, 5), (0.001, 400), (1 / 99, 99), (0.1, 1000)])
PEOPLE_BOUNDS = np.r_[BOUNDS, [(0.05, 5)]]  # with `person_sd`, whose prior has a mean of 1 and an sd of 1.5

# The arguments of `peer_grid.axis` for the gain and for the bias, and the precision.
FINE = (100, -300, 7, 3, 4, 1, 0.3), (1200, -500, 6, 3, 1.5, 0.6, 2), "float64"
GRIDS = {
    "start": (
        (28, -49.21, 8.47, 1.78, 3.36, 1.18, 1.01),
        (65, -154.64, 3.69, 1.81, 2.16, 0.6, 1.11),
        "float32",
    ),
    "design": (
        (19, -13.7, 3.09, 1.31, 3.47, 1.69, 0.41),
        (42, -20.76, 2.88, 8.71, 1.77, 0.35, 3.08),
        "float32",
    ),
    "priors": (
        (48, -56.09, 7.1, 2.72, 3.96, 1.02, 2.02),
        (315, -49.15, 4.21, 6.37, 1.55, 0.2, 3.47),
        "float32",
    ),
    "sixteen": (
        (29, -41.45, 11.71, 1.32, 3.18, 2.25, 0.46),
        (35, -58.4, 3.07, 108.54, 1.37, 0.32, 0.78),
        "float32",
    ),
    "fit": (
        (23, -24.55, 2.89, 1.87, 3.48, 1.91, 1.29),
        (59, -277.82, 3.81, 3.99, 1.5, 0.27, 1.35),
        "float32",
    ),
}
GRIDS["people"] = GRIDS["fit"]


def new_designs(count=20):
    """For each round, random designs of the size of Experiment 2."""
    rng = np.random.default_rng(0)

    def events(letters, length):
        sets = ["".join(sorted(rng.choice(list(letters), rng.integers(1, 4), False))) for _ in range(length)]
        text = " ".join(names + rng.choice(["+", "-"]) for names in sets)
        return text if set(letters) <= set(text) else events(letters, length)

    return [
        [([events("ABC", 6)] * 2 + [events("DEF", 7)], (1, 4)) for _ in range(count)] for _ in range(ROUNDS)
    ]


def sixteens():
    """For each round, the same events in a new order, so that nothing can be answered from a cache."""
    rng = np.random.default_rng(0)
    return [[([" ".join(rng.permutation(SIXTEEN.split()))], (0, 0))] for _ in range(ROUNDS)]


def many_priors(count=800):
    """For each round, priors from a range that holds all the published ones. Spreads are 0.3 to 2 means."""
    low, high = np.log([[0.5, 0.3, 0.1, 0.3, 0.2, 1], [8, 2, 3, 2, 0.8, 20]])
    priors = np.exp(np.random.default_rng(0).uniform(low, high, (ROUNDS, count, 6)))
    priors[..., [1, 3]] = (priors[..., [0, 2]] * priors[..., [1, 3]]) ** 2
    return [[batch] for batch in priors]


def paper():
    """The distinct designs of Lucas et al. (2014), the answers (groups, yes and no, cells), and each row's cell."""
    with (Path(__file__).parents[1] / "src/blicket/papers/data/lucas2014.csv").open() as file:
        rows = list(csv.DictReader(file))
    designs, places = [], {}
    for row in rows:
        first, training = row["condition"].startswith("exp1"), TRAINING[row["condition"][5:]]
        last = "" if row["question"] == "G" else "D- D- D- E- DF+ DF+" if first else PAPER[0][-1]
        design = [training] * bool(training) * (2 - first) + [last], (0, 0) if first else (1, 4)
        designs += [design] * (design not in designs)
        cell = (
            sum(3 if d[0][-1] else 1 for d in designs[: designs.index(design)])
            + "DEFG".index(row["question"]) % 3
        )
        places[row["group"], row["condition"], row["question"]] = int(row["group"] == "adults"), cell
    answers = np.zeros((2, 2, 1 + max(cell for _, cell in places.values())))
    for row, (group, cell) in zip(rows, places.values(), strict=True):
        answers[group, :, cell] += int(row["yes"]), int(row["n"]) - int(row["yes"])
    return designs, answers, places


def people(count=24):
    """Simulated people with the published proportions, who differ by a `person_sd` of 1.

    Returns their answers as tidy rows, the distinct patterns (patterns, cells) of 1 for yes, -1 for no and 0 for
    not asked, and how many in each group gave each pattern.
    """
    from scipy.special import ndtri

    (_, answers, places), rng, rows, signs = paper(), np.random.default_rng(0), [], {}
    tendencies = {(*key[:2], turn): rng.normal() for key in places for turn in range(count)}
    for (*arm, question), (group, cell) in places.items():
        yes, no = answers[group, :, cell]
        for turn in range(count):
            says_yes = rng.normal() < 2**0.5 * ndtri((yes + 0.5) / (yes + no + 1)) + tendencies[*arm, turn]
            signs.setdefault((group, *arm, turn), np.zeros(answers.shape[2]))[cell] = 2 * says_yes - 1
            rows.append((*arm, f"{arm}{turn}", question, int(says_yes)))
    patterns, which = np.unique(list(signs.values()), axis=0, return_inverse=True)
    groups = np.array([group for group, *_ in signs])
    return (
        rows,
        patterns,
        np.array([np.bincount(which[groups == g], minlength=len(patterns)) for g in (0, 1)]),
    )


def natural(x):
    return np.where(np.arange(6) == 4, 1 / (1 + np.exp(-x)), np.exp(x))


@cache
def optima(job):
    """Each group's prior at the best penalized likelihood, from several starts and converged tightly."""
    from scipy.optimize import minimize
    from scipy.special import log_ndtr, logsumexp, ndtri, roots_hermitenorm

    (designs, answers, _), (_, patterns, counts) = paper(), people()
    grid, (nodes, shares) = Grid((70, *FINE[0][1:]), (300, *FINE[1][1:])), roots_hermitenorm(64)
    tables, axes = [peer_grid.many(grid, d) for d in designs], np.eye(starts(1, job).shape[1])

    def log_likelihood(chances, x, group):
        if job == "fit":
            return np.log(chances) @ answers[group, 0] + np.log1p(-chances) @ answers[group, 1]
        sd = x[:, 6, None, None]
        latent = np.sqrt(1 + sd**2) * ndtri(chances)[:, :, None] + sd * nodes
        logs = (patterns > 0) @ log_ndtr(latent) + (patterns < 0) @ log_ndtr(-latent)
        return logsumexp(logs, 2, shares) @ counts[group] - (x[:, 6] - 1) ** 2 / 4.5

    def loss(x, group):
        x = x + 1e-5 * np.vstack([0 * x, axes, -axes])
        chances = np.hstack([predict(natural(x[:, :6])) for predict in tables])
        values = ((x[:, :6] - CENTRE) ** 2).sum(1) / 8 - log_likelihood(chances, x, group)
        return values[0], np.subtract(*np.split(values[1:], 2)) / 2e-5

    bounds = PEOPLE_BOUNDS[: len(axes)]
    found = [
        [minimize(loss, x, group, "L-BFGS-B", True, bounds=bounds, tol=1e-13) for x in starts(5, job)]
        for group in (0, 1)
    ]
    return natural(np.array([min(own, key=lambda result: result.fun).x[:6] for own in found]))


def starts(count, job="fit"):
    found = CENTRE + np.r_[[[0] * 6], np.random.default_rng(0).normal(0, 1.2, (count - 1, 6))]
    return np.c_[found, np.ones(count)] if job == "people" else found


def answers(job, grid):
    """A job's answers on a grid, over all rounds but the first."""
    if job == "priors":
        predict = peer_grid.many(grid, PAPER)
        return np.array([predict(batch) for (batch,) in many_priors()[1:]])
    if job in ("fit", "people"):
        return np.hstack([peer_grid.many(grid, design)(optima(job)) for design in paper()[0]])
    designs = {"start": [PAPER], "sixteen": sixteens()[0]}.get(job) or chain(*new_designs()[1:])
    return np.array([peer_grid.one(grid, design, CHILDREN) for design in designs])


def truth(job):
    return answers(job, Grid(*FINE))


def tuned(job, tries=2500):
    """A random search for the fewest nodes that reach the error, with the true answers in hand."""
    true, rng = truth(job), np.random.default_rng(0)

    def specification(x):
        return [(round(n), *(round(float(v), 2) for v in rest)) for n, *rest in x]

    def cost(x):
        with np.errstate(all="ignore"):
            error = np.abs(answers(job, Grid(*specification(x), "float32")) - true).max()
        return (
            np.log(x[:, 0].round().prod()) + 0.1 * np.log(error) + 3 * max(0, np.log(error / (0.9 * ERROR)))
        )

    x = np.array([[60, -80, 5.5, 3, 4, 1, 0.3], [400, -150, 5, 3, 1.5, 0.6, 2]], float)
    best = cost(x)
    for _ in range(tries):
        trial = x * np.exp(rng.normal(0, rng.choice([0.05, 0.3]), x.shape) * (rng.random(x.shape) < 0.25))
        if (value := cost(trial)) < best:
            x, best = trial, value
    return (*specification(x), "float32")


if __name__ == "__main__":
    for name in sys.argv[1:] or GRIDS:
        found = tuned(name)
        error = np.abs(answers(name, Grid(*found)) - truth(name)).max()
        print(f'"{name}": {found},  # {error:.1e}', flush=True)
