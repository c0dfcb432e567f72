"""Bayesian models of how people learn causes."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that a quick question never waits for pandas or Matplotlib.
_HOMES = {
    "BlicketError": "errors",
    "Result": "results",
    "Study": "study",
    "load_study": "study",
    "save_study": "study",
    "Responses": "responses.table",
    "read_responses": "responses.reading",
    "Model": "models.model",
    "load_model": "analysis.sources",
    "save_model": "models.storage",
    "own_form": "models.own",
    "own_model": "models.own",
    "predict": "analysis.predict",
    "infer": "analysis.predict",
    "summarize": "analysis.summarize",
    "stats": "analysis.stats",
    "Fit": "analysis.fitted",
    "fit": "analysis.fit",
    "load_fit": "analysis.fitted",
    "posterior": "analysis.posterior",
    "compare": "analysis.compare",
    "suggest": "analysis.suggest",
    "score": "analysis.score",
    "simulate": "analysis.simulate",
    "recover": "analysis.recover",
    "power": "analysis.power",
    "design": "analysis.design",
    "export": "present.export",
    "plot": "present.plots",
    "report": "present.report",
    "explore": "present.page",
    "reproduce": "papers.reproduce",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blicket' has no attribute {name!r}")
    return getattr(import_module(f"blicket.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
