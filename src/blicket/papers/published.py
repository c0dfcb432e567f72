"""Setting one of our figures beside a published one."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from blicket.analysis.significance import Tail, binomial, fisher
from blicket.results import Record
from blicket.study import Study
from blicket.study.files import bundled_data

CELL = ["condition", "phase", "question"]


class Reproduction(NamedTuple):
    """A paper's figures, how to draw its pictures (by file name), and its cautions."""

    figures: Sequence[Record]
    pictures: Mapping[str, Callable[[], Figure]]
    notes: tuple[str, ...] = ()


def results(study: Study) -> pd.DataFrame:
    """A bundled study's published results, with the columns that the reader of responses ignores."""
    return pd.read_csv(bundled_data(study))


def printed(figure: str, published: str, ours: float, why: str = "") -> Record:
    """Ours beside a number as the paper prints it, such as ".93" or "<.001".

    It differs unless it rounds to that number or keeps that bound, and then the remark says so and `why`.
    """
    number = Decimal(published.removeprefix("<"))
    if published.startswith("<"):
        remark = f"Printed {published}"
        return beside(figure, None, ours, f"Differs. {remark}" if ours >= number else remark)
    rounded = Decimal(float(ours)).quantize(number)
    why = why or f"Ours rounds to {rounded}."
    return beside(figure, float(number), ours, "" if rounded == number else f"Differs. {why}")


def retest(
    comparison: str,
    published: str,
    first: tuple[int, int],
    second: tuple[int, int] | None = None,
    why: str = "",
) -> Record:
    """A printed p-value beside the exact test of counts (yes, n). A comparison with ">" has one tail."""
    tail: Tail = "greater" if ">" in comparison else "two-sided"
    outcome = fisher(*first, *second, tail) if second else binomial(*first, 0.5, tail)
    counts = ", ".join(f"{count[0]}/{count[1]}" for count in (first, second) if count)
    test = "Fisher" if second else "binomial"
    return printed(f"{test} p, {comparison} ({counts})", published, outcome.p_value, why)


def beside(figure: str, published: float | None, ours: float, remark: str = "") -> Record:
    return {"figure": figure, "published": published, "ours": float(ours), "remark": remark}


def sse(observed: ArrayLike, predicted: ArrayLike) -> float:
    return float(np.sum(np.subtract(observed, predicted) ** 2))


def correlation(observed: ArrayLike, predicted: ArrayLike) -> float:
    return float(np.corrcoef(np.array([observed, predicted]))[0, 1])
