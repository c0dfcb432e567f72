"""What is in a response file, for someone who has still to say what its names and codes mean."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from blicket.errors import BlicketError, as_list, at
from blicket.responses import codes
from blicket.responses.choosing import choose_sheets, only_plain_sheet
from blicket.responses.formats import open_sheets
from blicket.responses.gathering import Gathered, columns_to_read, complete_from, likely_tables, rosters_among
from blicket.responses.guesses import abbreviated, guess, guess_columns
from blicket.responses.layout import TableColumns, find_column, find_columns, header_scorer
from blicket.responses.mapping import Codebook, MappingSource, load_mapping
from blicket.responses.questions import Questions
from blicket.responses.reading import one_answer_each, sheet_names
from blicket.responses.rosters import can_lend
from blicket.responses.rows import ExclusionLog
from blicket.responses.screening import drop_excluded, select_rows
from blicket.responses.sheets import Sheet, read_columns
from blicket.responses.sources import Files, TableSource, natural_order, source_name
from blicket.responses.suggestions import likely_question
from blicket.results import Record, Result, Table
from blicket.study import StudySource, load_study


class Outline(Result):
    """The result of `outline_responses`."""

    sheets, columns, questions = Table(), Table(), Table()
    codes, values, guesses = Table(), Table(), Table()


def outline_responses(
    source: TableSource,
    study: StudySource,
    *,
    mapping: MappingSource | None = None,
    sheet: str | Sequence[str] | None = None,
    covariates: Sequence[str] = (),
    values: Sequence[str] = (),
) -> Outline:
    """List a response file's sheets, columns and codes, with what `read_responses` would make of each.

    It goes as far as the mapping allows, and refuses only what cannot be opened. Unlike other results, it shows
    any text in the columns that it lists, which may identify someone.

    Parameters
    ----------
    source, study, mapping, sheet, covariates
        As for `read_responses`.
    values
        Columns whose values to list, besides those by which the mapping selects rows.

    Returns
    -------
    Outline
        The `sheets`, and whether each is `read`; the `columns` with their `roles`; the `questions` that columns
        or codes stand for; the `codes` of each table of a mapping, with their `count` and `meaning`, which is
        None where it is unknown; the `values`, and whether each is `kept`; and `guesses`, each a `table`, `key`
        and `value` that the mapping seems to lack. A guess at the sheet has the table `sheet`.

    Examples
    --------
    >>> import blicket, pandas
    >>> lab = pandas.DataFrame({"KID": [1, 2], "COND": ["mostly_blue", "mostly_yellow"], "yellow": [1, 2]})
    >>> blicket.outline_responses(lab, "gweon2010").guesses["value"].tolist()
    ['KID', 'COND']
    """
    questions = Questions(load_study(study))
    book = load_mapping(mapping, questions)
    with at(source_name(source, "responses")):
        sheets = open_sheets(source, header_scorer(book, questions), Files(show_names=True))
    survey = _Survey(
        book, questions, as_list(covariates), as_list([*book.keep, *book.drop, *as_list(values)])
    )
    tables: dict[str, list[Record]] = {name: [] for name in vars(Outline) if not name.startswith("_")}
    with suppress(BlicketError):  # `read_responses` says what stops it
        for name, record in survey.records(sheets, sheet_names(sheet)):
            tables[name].append(record)
    tables["codes"].sort(key=lambda record: (record["table"], natural_order(record["code"])))
    tables["values"].sort(key=lambda record: (record["column"], natural_order(record["value"])))
    return Outline(tables)


type _Records = Iterator[tuple[str, Record]]


class _Survey:
    """Follows the reader's steps, giving each record with its table's name as soon as it is known."""

    def __init__(
        self, book: Codebook, questions: Questions, covariates: list[str], listed: list[str]
    ) -> None:
        self.book, self.questions, self.covariates, self.listed = book, questions, covariates, listed

    def records(self, sheets: list[Sheet], names: list[str]) -> _Records:
        likely, chosen = likely_tables(sheets, self.book, self.questions), []
        try:
            chosen = choose_sheets(sheets, likely, names)
        except BlicketError:
            if not names and (plain := only_plain_sheet(likely)):
                yield "guesses", guess("sheet", plain, plain)
        for name, sheet in {sheet.name: sheet for sheet in sheets if sheet.name}.items():
            yield (
                "sheets",
                {"sheet": name, "hidden": sheet.hidden, "read": any(s.name == name for s in chosen)},
            )
        if not chosen:
            return
        rosters = rosters_among(sheets, {*likely, *chosen}, self.book)
        complete_from(rosters, chosen, self.book, self.questions, [*self.covariates, *self.listed])
        layouts = {sheet: find_columns(sheet, self.book, self.questions) for sheet in chosen}
        yield from self._columns(layouts, rosters)
        yield from self._contents(self._gather(layouts))

    def _columns(self, layouts: dict[Sheet, TableColumns], rosters: list[Sheet]) -> _Records:
        roles: dict[str, dict[str, None]] = defaultdict(dict)
        for sheet, columns in layouts.items():
            for role, index in columns.roles.items():
                roles[sheet.header[index]][role] = None
        saved = dict.fromkeys(name for sheet in layouts for name in sheet.names if name)
        others = [name for sheet in layouts for name in sheet.derived]
        others += [name for roster in rosters if can_lend(roster, self.book) for name in roster.names if name]
        for name in as_list([*saved, *others]):
            yield "columns", {"column": name, "roles": tuple(roles[name])}
        if all(columns.shape == "wide" for columns in layouts.values()):
            for name in [name for name in saved if not roles[name]]:
                yield "questions", codes.describe_question(name, self.book, self.questions)
        sheet = min(layouts, key=lambda sheet: layouts[sheet].complete)  # the first that is not, if any
        for record in guess_columns(sheet, layouts[sheet], self.book, self.questions):
            yield "guesses", record

    def _gather(self, layouts: dict[Sheet, TableColumns]) -> Gathered:
        tables, header = {}, dict[str, str]()
        for sheet, columns in layouts.items():
            tables[sheet] = columns_to_read(sheet, columns, self.book, self.questions, self.covariates)
            for name in self.listed:
                if (index := find_column(sheet.header, name)) is not None:
                    tables[sheet][f"select {name}"] = index
            header |= {name: sheet.header[index] for name, index in tables[sheet].items()}
        return Gathered(read_columns(tables, ExclusionLog()), next(iter(layouts.values())).shape, header, [])

    def _contents(self, table: Gathered) -> _Records:
        book, questions, rows, log = self.book, self.questions, table.rows, ExclusionLog()
        for name in [name for name in self.listed if f"select {name}" in rows]:
            yield from (("values", each) for each in codes.column_values(name, rows[f"select {name}"], book))
        rows = select_rows(rows, table.header, book, log)
        yield from (("codes", each) for each in codes.exclusion_codes(rows, book))
        with suppress(BlicketError):  # an unknown reason need not hide the other codes
            rows = drop_excluded(rows, table.header, book, log)
        conditions = [condition.name for condition in questions.study.conditions]
        for record in (*codes.place_codes(rows, book, questions), *codes.covariate_codes(rows, book)):
            yield "codes", record
            is_unknown = record["table"] == "conditions" and record["meaning"] is None
            if is_unknown and (meant := abbreviated(record["code"], conditions)):
                yield "guesses", guess("conditions", record["code"], meant)
        if table.shape == "wide" and not any(name.startswith("answer ") for name in rows):
            return
        if "response" in rows and "question" not in rows:
            yield from (("questions", each) for each in codes.unknown_survey_names(rows, book, questions))
        rows = one_answer_each(rows, table, book, questions)
        if table.shape != "wide" and "question" in rows:
            for record in codes.question_names(rows, book, questions):
                yield "questions", record
                if not record["question"] and (label := likely_question(record["name"], questions)):
                    yield "guesses", guess("questions", record["name"], {"question": label})
        if "question" in rows and "response" in rows:
            yield from (("codes", each) for each in codes.answer_codes(rows, book, questions))
