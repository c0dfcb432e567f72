"""Tables about people, such as a roster, which lend the answers the columns that those lack."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from blicket.errors import BlicketError
from blicket.responses.layout import NAMES, find_column, find_roles
from blicket.responses.mapping import Codebook
from blicket.responses.platforms import LOOKIT_FLAGS, SESSION
from blicket.responses.rows import ExclusionLog
from blicket.responses.screening import doubt_in
from blicket.responses.sheets import FILE, LISTED, Row, Sheet, constant, read_columns
from blicket.text import MISSING, bare, fold, id_key, quoted

# What rows can be matched by, the most exact first. JATOS's components of one run are one `FILE`.
_KEYS = (("session",), ("participant", "group"), ("participant",), ("run",))

_Values = dict[tuple[str, ...], set[str]]


def lend_columns(
    rosters: Sequence[Sheet], sheets: Sequence[Sheet], wanted: Sequence[str], book: Codebook
) -> Iterator[str]:
    """Give the sheets the rosters' `wanted` columns, and those that say who counts. Yields notes."""
    everywhere = set.intersection(*(set(map(bare, sheet.header)) for sheet in sheets))
    # Where the answers have an exclude column of their own, a roster's can only put a row in doubt.
    own_exclude = not everywhere.isdisjoint(NAMES["exclude"])
    asked = {bare(name) for name in (*wanted, *(() if own_exclude else NAMES["exclude"]))}
    offers: dict[str, dict[tuple[str, ...], _Values]] = defaultdict(dict)
    for roster in rosters:
        names = [
            name
            for name in roster.names
            if bare(name) in asked or LOOKIT_FLAGS.fullmatch(bare(name)) or doubt_in(name)
        ]
        lent = {f"answer {name}": roster.names.index(name) for name in names if bare(name) not in everywhere}
        excluding = [index for index, name in enumerate(roster.names) if bare(name) in NAMES["exclude"]]
        if not excluding and re.search(
            "exclu[ds]", fold(roster.name or (roster.file.path.name if roster.file else ""))
        ):
            roster.derived[LISTED] = constant("yes")
            lent[f"answer {LISTED}"] = roster.header.index(LISTED)
        elif excluding and own_exclude:
            lent[f"answer {LISTED}"] = excluding[0]
        own = _key_columns(roster, book) if lent else {}
        for row in read_columns({roster: own | lent}, ExclusionLog()).to_dict("records") if own else ():
            for key in (key for key in _KEYS if own.keys() >= set(key)):
                for column in lent:
                    values = offers[column.removeprefix("answer ")].setdefault(key, defaultdict(set))
                    values[tuple(id_key(row[part]) for part in key)].add(row[column])
    alike = {name: set(map(_loose, chain(*by_key.values()))) for name, by_key in offers.items()}
    taken = []
    for sheet in sheets if offers else ():
        own = _key_columns(sheet, book)
        for name, by_key in offers.items():
            keys = [key for key in _KEYS if key in by_key and own.keys() >= set(key)]
            if keys and bare(name) not in map(bare, sheet.header):
                sheet.derived[name] = _look_up(
                    sheet, [own[part] for part in keys[0]], by_key[keys[0]], alike[name], name
                )
                taken.append(quoted(name))
    if taken:
        yield f"Taken from a table without answers, for each participant: {', '.join(dict.fromkeys(taken))}."
    groups = [name for roster in rosters for name in roster.names if bare(name) in NAMES["group"]]
    if groups and "group" not in _key_columns(sheets[0], book):
        yield f"Groups are pooled. To take them from the roster, map [columns] group = {quoted(groups[0])}."


def can_lend(roster: Sheet, book: Codebook) -> bool:
    """Whether its rows can be matched with the answers', as those of a sheet of notes cannot."""
    with suppress(BlicketError):
        own = _key_columns(roster, book)
        return any(own.keys() >= set(key) for key in _KEYS)
    return False


def _key_columns(sheet: Sheet, book: Codebook) -> dict[str, int]:
    header = sheet.header
    with sheet.located():
        found = {
            "session": find_column(header, SESSION),
            **find_roles(header, book, ("participant", "group")),
        }
    if sheet.file and "study_result_" in str(sheet.file.path):
        found["run"] = header.index(FILE)
    return {name: index for name, index in found.items() if index is not None}


def _loose(key: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(re.sub(r"(?<![0-9])0+|[\W_]", "", part) for part in key)


def _look_up(
    sheet: Sheet, positions: list[int], values: _Values, alike: set[tuple[str, ...]], name: str
) -> Callable[[int, Row], str]:
    derived = [None] * len(sheet.names) + list(sheet.derived.values())

    def look_up(number: int, row: Row) -> str:
        key = tuple(id_key(derive(number, row) if (derive := derived[i]) else row[i]) for i in positions)
        if key not in values and _loose(key) in alike:
            raise BlicketError(
                f"the ID in row {number} is written another way in a table without answers, as P1 and P-01 "
                "are. Write it the same way in both."
            )
        # A visit that the overview lacks may be a preview, which a blank would deny.
        found = values.get(key, {"?"} if bare(name) == "responseispreview" else set())
        found = {text for text in found if fold(text) not in MISSING}
        if len(found) > 1:
            raise BlicketError(
                f"the participant in row {number} has several values of {quoted(name)} in the tables without "
                "answers. Give each person one, or put that column beside the answers."
            )
        return min(found, default="")

    return look_up
