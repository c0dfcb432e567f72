"""Numbers and lists as the APA writes them."""

import math

from blicket.results import Record

LEVEL = 0.05  # below which a p is significant
_MOST_DECIMALS = 8


def is_known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def number(value: float | None, decimals: int = 2, is_proportion: bool = False) -> str:
    """A proportion cannot pass 1, so it has no zero before the point. What is unknown is blank."""
    if value is None or math.isnan(value):
        return ""
    text = f"{value:z,.{decimals}f}".replace("inf", "∞")
    if is_proportion and abs(float(text)) < 1:
        text = text.replace("0.", ".", 1)
    return text.replace("-", "−")


def decimals_for(*values: float | None) -> int:
    """Two, or as many as show two digits of the largest value, as for a slope per day."""
    largest = max((abs(value) for value in values if value and math.isfinite(value)), default=1)
    if largest >= 0.05 or largest < 10**-_MOST_DECIMALS:
        return 2
    return 1 - math.floor(math.log10(largest))


def estimate(record: Record, key: str, ends: str = "", is_proportion: bool = False) -> tuple[str, str]:
    """A value and its interval, from the columns `{ends}low` and `{ends}high`, with the same decimals."""
    value, low, high = record.get(key), record.get(f"{ends}low"), record.get(f"{ends}high")
    if low is not None and high is not None and math.isclose(low, high, abs_tol=1e-12):
        low = high = None  # nothing that was fitted bears on it, and a point is no interval
    decimals = 2 if is_proportion else decimals_for(value, low, high)
    value, low, high = (number(each, decimals, is_proportion) for each in (value, low, high))
    return value, f"[{low}, {high}]" if low and high else ""


def with_interval(record: Record, key: str, ends: str = "", is_proportion: bool = False) -> str:
    return " ".join(estimate(record, key, ends, is_proportion)).strip()


def p_value(p: float) -> str:
    """Three decimals, or more where rounding would hide that it is significant."""
    if p < 0.001:
        return "< .001"
    if p > 0.999:
        return "> .999"
    decimals = next(
        (n for n in range(3, _MOST_DECIMALS) if (round(p, n) < LEVEL) == (p < LEVEL)), _MOST_DECIMALS
    )
    return number(p, decimals, is_proportion=True)


def p_is(p: float) -> str:
    text = p_value(p)
    return f"p = {text}" if text.startswith(".") else f"p {text}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters alone."""
    return text[:1].upper() + text[1:]
