"""Everything that a report computes, before any of it is put into words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from blicket.analysis.stats import stats
from blicket.analysis.summarize import summarize
from blicket.errors import BlicketError
from blicket.fitting.compare import compare
from blicket.fitting.fit import fit
from blicket.fitting.fitted import Fit
from blicket.fitting.sources import ModelSource, load_models
from blicket.models.model import Model
from blicket.present.report.names import Names
from blicket.responses.table import Responses
from blicket.results import Result


@dataclass(frozen=True)
class Analysis:
    """The results, or in place of each the error that says why the data cannot support it.

    `models` has those that were compared, by name. `best_fit` is that of the best of them to all the answers, and
    is `fit` itself if they are the same model.
    """

    responses: Responses
    is_bundled: bool
    seed: int
    summary: Result
    tests: Result | BlicketError
    fit: Fit | BlicketError
    models: dict[str, Model]
    comparison: Result | BlicketError
    best_fit: Fit | BlicketError

    @cached_property
    def names(self) -> Names:
        return Names(self.responses)


def analyse(
    responses: Responses, is_bundled: bool, model: Model | None, reference: str | None, seed: int
) -> Analysis:
    study = responses.study
    chosen = [model] if model else []
    models = {each.name: each for each in load_models([*chosen, *study.task.rivals], study, {})}
    first = next(iter(models))
    tests = _attempt(lambda: stats(study, responses, seed=seed))
    fitted = _attempt(lambda: fit(study, responses, model or models[first], reference=reference, seed=seed))
    sources: list[ModelSource] = [*chosen, "rivals"]
    adults = reference if any(each.needs_reference for each in models.values()) else None
    comparison = _attempt(lambda: compare(study, responses, sources, reference=adults, seed=seed))
    best_fit = fitted
    if isinstance(comparison, Result):
        best = models[comparison.tables["models"][0]["model"]]
        if best.name != first or best.published:  # a comparison keeps a preset's values, and a fit does not
            best = best.as_published()
            best_fit = _attempt(
                lambda: fit(study, responses, best, reference=reference, resamples=0, seed=seed)
            )
    summary = summarize(study, responses)
    return Analysis(responses, is_bundled, seed, summary, tests, fitted, models, comparison, best_fit)


def needed[T](result: T | BlicketError) -> T:
    if isinstance(result, BlicketError):
        raise result
    return result


def _attempt[T](compute: Callable[[], T]) -> T | BlicketError:
    try:
        return compute()
    except BlicketError as error:
        return error
