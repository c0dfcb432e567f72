"""Parameter recovery and model confusion, on a study at its planned size."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from blicket.analysis.parallel import Workers
from blicket.analysis.replicates import chunks, refitted, refuse_twins, share
from blicket.analysis.simulate import truths
from blicket.analysis.sources import ModelSource
from blicket.files import FilePath
from blicket.inference.arrays import Array
from blicket.models.parameters import Parameter
from blicket.models.prepared import Prepared, items_of
from blicket.results import Record, Result
from blicket.study import StudySource, load_study

RECOVERED = 0.7  # the correlation at which estimates carry half the variance of the true values


def around(parameter: Parameter, count: int, rng: np.random.Generator) -> Array:
    """Plausible values: normal on the parameter's scale, half as wide as the penalty, folded into its range."""
    inside = parameter.low <= parameter.value <= parameter.high
    low, high = parameter.bounds
    draws = rng.normal(
        parameter.to_scale(parameter.value if inside else parameter.centre), parameter.spread / 2, count
    )
    folded = high - np.abs(high - low - np.abs(draws - low))
    return parameter.from_scale(folded).clip(parameter.low, parameter.high)


def recover(
    study: StudySource,
    models: Sequence[ModelSource] | ModelSource = None,
    participants: int = 24,
    *,
    replicates: int = 200,
    criterion: str = "aic",
    group: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: FilePath | None = None,
    **values: float,
) -> Result:
    """Simulate `participants` per condition from each model, at varied parameter values, and refit them all.

    `parameters` says how well each came back, `confusion` how often each model was chosen under each
    truth, and `estimates` has every true and recovered value.
    """
    study, rng = load_study(study), np.random.default_rng(seed)
    found = truths(models, study, group, values)
    chosen = [truth.model.as_start() for truth in found]
    sizes = chunks(replicates, participants, study)
    if len(chosen) > 1:
        refuse_twins(chosen, study)
    drawn = [
        {
            p.name: around(p, replicates, rng)
            for p in Prepared(model, items_of(study), study.scale).parameters
            if p.free
        }
        for model in chosen
    ]
    tasks = [
        partial(
            refitted,
            study,
            chosen,
            {
                truth: {name: column[end - size : end] for name, column in own.items()}
                for truth, own in enumerate(drawn)
            },
            participants,
            size,
            criterion,
            [seed, number],
        )
        for number, (size, end) in enumerate(zip(sizes, np.cumsum(sizes), strict=True))
    ]
    identity = [
        "recover",
        study,
        [truth.identity(study) for truth in found],
        participants,
        replicates,
        criterion,
        seed,
    ]
    results = Workers(workers, scheduler, checkpoint).run(tasks, identity, "Recovering")

    tables: dict[str, list[Record]] = {"parameters": [], "confusion": [], "estimates": []}
    for truth, model in enumerate(chosen):
        picks = np.concatenate([result[truth]["chosen"] for result in results])
        for index, other in enumerate(chosen):
            rate, error = share(picks == index)
            tables["confusion"].append(
                {"truth": model.name, "chosen": other.name, "share": rate, "monte_carlo_error": error}
            )
        for name, true in drawn[truth].items():
            estimates = np.concatenate([result[truth]["estimates"][name] for result in results])
            label = {"model": model.name, "parameter": name}
            tables["parameters"].append(label | _recovery(model[name], true, estimates))
            tables["estimates"] += [
                label | {"true": a, "estimate": b}
                for a, b in zip(true.tolist(), estimates.tolist(), strict=True)
            ]
    lost = [f"{r['parameter']} ({r['model']})" for r in tables["parameters"] if not r["recovered"]]
    notes = [f"Not recovered at this size (correlation below {RECOVERED}): {', '.join(lost)}."] * bool(lost)
    return Result(tables, ("All data here is simulated.", *notes))


def _recovery(parameter: Parameter, true: Array, estimates: Array) -> Record:
    true, estimates = parameter.to_scale(true), parameter.to_scale(estimates)
    correlation = float(np.corrcoef(true, estimates)[0, 1]) if estimates.std() > 1e-6 else 0.0
    return {
        "scale": parameter.scale,
        "correlation": correlation,
        "bias": float((estimates - true).mean()),
        "rmse": float(np.sqrt(((estimates - true) ** 2).mean())),
        "recovered": correlation >= RECOVERED,
    }
