"""A number for each person, such as age."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from blicket.errors import BlicketError
from blicket.responses.mapping import Codebook, code_key
from blicket.responses.rows import ExclusionLog, parse_rows, refuse
from blicket.text import MISSING, fold, may_be_thousands, number, text_of

# What labs write for "missing": -1, -9, 99, -88, 998 and the like.
USUAL_CODE = re.compile(r"-[1-9]|-?(66+|77+|88+|9+[6-9])")


def read_covariates(
    rows: pd.DataFrame, names: Sequence[str], book: Codebook, log: ExclusionLog
) -> pd.DataFrame:
    """A number for each person and covariate, from the columns `covariate <name>`."""
    columns = {}
    for name in names:
        values = pd.Series(_parse(rows, name, book), rows.index).groupby(rows["person"].to_numpy())
        refuse(
            rows,
            (values.cummax() > values.cummin()).to_numpy(),
            f'"{name}" differs from an earlier row of the same participant. Give each person one value.',
        )
        columns[name] = values.max()
        if lacking := int(columns[name].isna().sum()):
            log.notes.append(f'{lacking} participant(s) have no value for "{name}".')
    return pd.DataFrame(columns)


def _parse(rows: pd.DataFrame, name: str, book: Codebook) -> np.ndarray:
    column, own = f"covariate {name}", book.codes.get("covariates", {})
    texts = rows[column].unique().tolist()
    decimal_commas = any(
        "," in text and number(text) is not None and not may_be_thousands(text) for text in texts
    )
    # Codes for a missing answer may be meant here too, but 9 is also an age.
    missing = {code for codes in book.codes.values() for code in codes if fold(codes[code]) in MISSING}
    numbers = {value for text in texts if (value := number(text)) is not None}
    plain = [n for n in numbers if text_of(n) not in missing and not USUAL_CODE.fullmatch(text_of(n))]
    low, reach = min(plain, default=0), 2 * max(map(abs, plain), default=math.inf)

    # An age of 99 is not far from the adults' ages, but it is from the other children's.
    pairs = rows[["group", column]].drop_duplicates().itertuples(index=False)
    within: dict[str, float] = {}
    for group, text in pairs:
        if (size := number(text)) is not None and not USUAL_CODE.fullmatch(text_of(size)):
            within[group] = max(within.get(group, 9), 2 * abs(size))

    def read(text: str, group: str) -> float:
        code, text = code_key(text), book.translate("covariates", text)
        value = number(text)
        if fold(text) in MISSING or (value is None and code in missing):
            return math.nan
        if value is None or ("," in text and may_be_thousands(text) and not decimal_commas):
            raise BlicketError(
                f'"{name}" is not plainly a number. Write it like 4.5, with no unit or thousands separator, '
                "or map it under [covariates]."
            )
        apart = (
            abs(value) > max(reach, 9) or (value < 0 < low and len(plain) > 1) or (value < 0 and not plain)
        )
        if code in missing and code not in own and (apart or value <= -9):
            return math.nan
        apart = apart or abs(value) > within.get(group, math.inf)
        if code not in own and (code in missing or (apart and USUAL_CODE.fullmatch(code))):
            raise BlicketError(
                f'"{name}" is {code}, which may be a code for missing. Say which under [covariates] in a '
                f'mapping: "{code}" = "missing", or "{code}" = {code}.'
            )
        return value

    return parse_rows(rows, [column, "group"], read, float)
