"""Whatever the input, the readers give the right answer or a BlicketError."""

import csv
import io
from collections import Counter
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blicket import BlicketError, load_study, read_responses, summarize

PHASE = {"name": "test", "events": "D- DE+", "ask": "D E", "ask_count": "D", "ask_make_go": True}
STUDY = load_study({"conditions": {"and": {"phases": [PHASE]}, "or": {"phases": [{"ask": "D"}]}}})
TABLES = [
    "participant,group,condition,phase,question,trial,response,exclude,age|1,a,and,test,D,1,1,,4|"
    "1,a,and,test,D,2,0,,4|2,a,and,test,make_go,1,DE,,5",
    "participant,condition,D,E,count:D,age|1,and,1,0,3,4|2,or,0,,,5",
    "condition,question,n,yes,mean,sd|and,D,9,4,,|and,count:D,9,,2.5,1|and,make_go:DE,9,4,,",
    "participant,step,objects,outcome,chosen_by|1,1,D,0,participant|1,2,DE,1,experimenter",
]
WORDS = sorted({cell for table in TABLES for cell in table.replace("|", ",").split(",")})
ODD = ["NA", "?", "-1", "1e999", "0,5", "ignore", "Total", "{}", '{"a":[1]}', "ResponseId", "trial_type", "_"]
CELLS = st.sampled_from(WORDS + ODD) | st.text(max_size=4)
bounded = settings(max_examples=120, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table"


def grid(table):
    return [row.split(",") for row in table.split("|")]


def frame(rows):
    return pd.DataFrame(rows[1:], columns=rows[0])


def read_or_refuse(source, **options):
    with suppress(BlicketError):
        responses = read_responses(source, STUDY, **options)
        answers = responses.answers
        assert answers.drop(columns="sd").notna().all(axis=None)
        assert answers["value"][answers["question"].isin(["D", "E"])].isin([0, 1]).all()
        assert (answers["count"] > 0).all()
        assert summarize(STUDY, responses).tables["responses"]


@bounded
@given(
    answers=st.lists(st.tuples(st.sampled_from([0, 1]), st.integers(0, 3), st.text(max_size=6)), min_size=1),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from([[], [["Study 1, spring; by condition"], []]]),
)
def test_saving_never_changes_the_answers(path, answers, separator, ending, encoding, title):
    spellings = [("0", "No", " n", "FALSE"), ("1", "YES", "y ", "1,0")]
    rows = [[f"p{i}", note, "or", spellings[value][way]] for i, (value, way, note) in enumerate(answers)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_ALL)
    writer.writerows([*title, ["Participant", "notes", "Condition", "D"], *rows])
    path.write_bytes(text.getvalue().encode(encoding))
    assert Counter(read_responses(path, STUDY).answers["value"]) == Counter(value for value, *_ in answers)


@settings(bounded, max_examples=300)
@given(st.sampled_from(TABLES), st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8), CELLS), max_size=4))
def test_mistyped_tables(table, edits):
    rows = grid(table)
    for row, column, cell in edits:
        rows[row % len(rows)][column % len(rows[0])] = cell
    if table == TABLES[-1]:
        read_or_refuse(frame(grid(TABLES[1])), events=frame(rows))
    else:
        read_or_refuse(frame(rows), covariates=["age"] * ("age" in rows[0]))


@bounded
@given(st.sampled_from(TABLES), st.integers(0, 150), st.binary(max_size=8), st.booleans())
def test_damaged_files(path, table, place, junk, cut):
    content = table.replace("|", "\n").encode()
    path.write_bytes(content[:place] + junk + (b"" if cut else content[place:]))
    read_or_refuse(path)
    read_or_refuse(frame(grid(TABLES[0])), mapping=path)


@bounded
@given(
    st.sampled_from(TABLES[:3]),
    st.dictionaries(
        st.sampled_from(["columns", "questions", "conditions", "groups", "responses", "choices", "exclude"]),
        st.dictionaries(
            CELLS | st.integers(0, 2), CELLS | st.none() | st.dictionaries(CELLS, CELLS), max_size=2
        )
        | CELLS,
        max_size=2,
    ),
)
def test_mistyped_mappings(table, mapping):
    read_or_refuse(frame(grid(table)), mapping=mapping)
