"""A file's outline agrees with the reader, and guesses only what is plain."""

import pandas as pd
import pytest

import blicket

PHASES = [{"events": "D- DE+", "ask": "D E"}]
STUDY = {"conditions": {"conjunctive": {"phases": PHASES}, "disjunctive": {"phases": PHASES}}}


def outline(columns, **options):
    return blicket.outline_responses(pd.DataFrame(columns), STUDY, **options).tables


def codes(tables, table):
    return {row["code"]: (row["count"], row["meaning"]) for row in tables["codes"] if row["table"] == table}


def test_guesses_make_a_mapping_that_reads_a_within_subject_sheet():
    names = ["D_CONJ", "E_CONJ", "D_DISJ", "E_DISJ", "D_CONJ_rt"]
    lab = {"Child no": ["a1", "a2"]} | {name: [1, int("DISJ" in name)] for name in names}
    mapping = {}
    for guess in outline(lab)["guesses"]:
        mapping.setdefault(guess["table"], {})[guess["key"]] = guess["value"]
    assert mapping["columns"] == {"participant": "Child no"}
    assert list(mapping["questions"]) == names[:4]
    answers = blicket.read_responses(pd.DataFrame(lab), STUDY, mapping=mapping)
    assert blicket.summarize(STUDY, answers).responses.yes.tolist() == [1, 1, 2, 2]
    assert outline(lab, mapping=mapping)["guesses"] == []


def test_numbers_and_doubtful_abbreviations_are_never_guessed():
    tables = outline({"participant": [1, 2, 3], "condition": ["1", "junctive", "Conj"], "D": [1, 2, "01"]})
    assert [tuple(guess.values()) for guess in tables["guesses"]] == [("conditions", "Conj", "conjunctive")]
    assert codes(tables, "conditions") == {"1": (1, None), "Conj": (1, None), "junctive": (1, None)}
    assert sorted(codes(tables, "responses").values(), key=str) == [(1, None), (2, "yes")]


def test_a_code_stops_going_without_saying_when_the_reader_says_so():
    lab = {"participant": [1, 2], "condition": "conjunctive", "D": [1, 2]}
    assert codes(outline(lab, mapping={"responses": {2: "no"}}), "responses") == {
        "1": (1, None),
        "2": (1, "no"),
    }


def test_rows_that_do_not_count_are_among_the_values_but_not_the_codes():
    lab = {"participant": [1, 2, 3], "condition": "conjunctive", "D": ["yes", "odd", "odder"]}
    lab |= {"exclude": ["", "x", ""], "site": ["a", "a", "b"]}
    tables = outline(lab, mapping={"keep": {"site": "a"}})
    assert codes(tables, "responses") == {"yes": (1, "yes")}
    assert [tuple(row.values()) for row in tables["values"]] == [
        ("site", "a", 2, True),
        ("site", "b", 1, False),
    ]


@pytest.mark.parametrize(("other", "guessed"), [("Pilot", ["Main"]), ("Adults", [])])
def test_a_sheet_is_guessed_only_if_the_others_are_set_aside(tmp_path, other, guessed):
    with pd.ExcelWriter(path := tmp_path / "lab.xlsx") as book:
        for name in (other, "Main"):
            pd.DataFrame({"participant": [1], "condition": "conjunctive", "D": 1}).to_excel(
                book, sheet_name=name
            )
    found = blicket.outline_responses(path, STUDY).tables
    assert [guess["value"] for guess in found["guesses"]] == guessed
    assert blicket.outline_responses(path, STUDY, sheet="main").sheets.read.tolist() == [False, True]


def guessed(tables):
    return {(guess["table"], guess["key"]): guess["value"] for guess in tables["guesses"]}


@pytest.mark.parametrize(
    ("name", "is_guessed"),
    [("Drop?", True), ("Fussed out", True), ("OMIT", True), ("Excluded why", True), ("dropdown", False)],
)
def test_marks_of_exclusion_are_guessed_and_noted_even_if_the_table_can_be_read(name, is_guessed):
    lab = {"participant": [1, 2], "condition": "conjunctive", "D": 1, name: ["", "x"]}
    assert guessed(outline(lab)) == ({("columns", "exclude"): name} if is_guessed else {})
    notes = " ".join(blicket.read_responses(pd.DataFrame(lab), STUDY).notes)
    assert (f'Columns not read: "{name}"' in notes) == is_guessed
    for mapping in ({"questions": {name: "ignore"}}, {"drop": {name: "x"}}):
        assert guessed(outline(lab, mapping=mapping)) == {}


def test_a_condition_is_guessed_from_its_codes_and_an_only_question_from_a_rating():
    lab = pd.DataFrame(
        {"PID": [1, 1], "Frame": ["conj", "dis"], "Rating (0-9)": [3, 4], "Rating time": [5, 6]}
    )
    study = {
        "scale": [0, 9],
        "conditions": {name: {"phases": [{"events": "D+"}]} for name in STUDY["conditions"]},
    }
    assert guessed(blicket.outline_responses(lab, study).tables) == {
        ("columns", "condition"): "Frame",
        ("questions", "Rating (0-9)"): {"question": "D"},
    }
    assert list(guessed(outline(lab))) == [("columns", "condition")]  # which of D and E it is cannot be told


def test_a_rosters_columns_are_listed_but_not_those_of_a_sheet_of_notes(tmp_path):
    sheets = {
        "Answers": {"participant": [1], "condition": "conjunctive", "D": 1},
        "Roster": {"participant": [1], "site": "museum"},
        "Notes": {"Collected in spring": ["by KL"]},
    }
    with pd.ExcelWriter(path := tmp_path / "lab.xlsx") as book:
        for name, columns in sheets.items():
            pd.DataFrame(columns).to_excel(book, sheet_name=name, index=False)
    listed = set(blicket.outline_responses(path, STUDY).columns.column)
    assert listed & {"site", "Collected in spring"} == {"site"}


def test_a_doubt_about_rows_names_the_column_that_settles_it():
    lab = pd.DataFrame({"participant": [1, 2], "condition": "conjunctive", "D": 1, "usable": ["yes", "no"]})
    with pytest.raises(blicket.BlicketError) as error:
        blicket.read_responses(lab, STUDY)
    assert error.value.column == "usable"
