"""Reading response files. Every answer here is made up."""

import csv
import io
import json
import subprocess
import sys
import tomllib

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from blicket import BlicketError, read_responses, summarize
from blicket.cli import main
from blicket.responses import sheets
from blicket.study import Question, questions

TEST = {"name": "test", "events": "D- E- DF+", "ask": "D E"}
STUDY = {"conditions": {name: {"phases": [{"events": "A+"}, TEST]} for name in ("and", "or")}}
MIXED = {
    "conditions": {"c": {"phases": [TEST | {"ask_activates": "DF", "ask_count": "D", "ask_make_go": True}]}}
}
WIDE = "participant,condition,D,E\n001,and,1,0\n002,and,1,\n003,or,0,1\n"
COUNTS = {("and", "D"): (2, 2), ("and", "E"): (1, 0), ("or", "D"): (1, 0), ("or", "E"): (1, 1)}
TIDY = "participant,condition,question,response\n"
SUMMARY = "condition,question,n,yes\n"


@pytest.fixture
def read(tmp_path):
    def reading(content, study=STUDY, **options):
        path = tmp_path / "lab.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_responses(path, study, **options)

    return reading


def counts(responses):
    records = summarize(responses.study, responses).tables["responses"]
    return {(r["condition"], r["question"]): (r["n"], r["yes"]) for r in records if r["n"]}


def reasons(responses):
    return [(record["row"], record["reason"]) for record in responses.left_out]


def survey_csv(trials):
    return pd.DataFrame(trials).assign(response=lambda t: t["response"].map(json.dumps)).to_csv(index=False)


def frame(text):
    return pd.read_csv(io.StringIO(text))


def workbook(**tables):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in tables.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        WIDE,
        WIDE.replace(",", "\t").encode("utf-16"),
        WIDE.replace("\n", "\r"),
        WIDE.upper().replace(",", " , ").encode("utf-8-sig"),
        ("Zürich, spring\r\n\r\n" + WIDE.replace(",", ";") + ";;;\n").encode("cp1252"),
        WIDE + "participant,condition,D,E\nTotal,,2,1\nSD,and,0,1\n",
        'ID,Condition,test D,test_E,notes\n1,and,Y,no,"a,\nb"\n2,And,TRUE,N/A\n3,or,0.0,Yes,\n',
        TIDY + "1,and,D,1\n1,and,e,0\n2,and,D,1\n3,or,E,1\n3,or,D,0\n",
        SUMMARY + "and,D,2,2\nand,E,1,0\nor,D,1,0\nor,E,1,1\n",
        workbook(about=[["Notes"]], data=[["Title"], [], *(line.split(",") for line in WIDE.split())]),
        frame(WIDE).to_json(orient="records"),
    ],
    ids=range(11),
)
def test_a_table_reads_alike_however_it_is_saved(read, content):
    assert counts(read(content)) == COUNTS


def test_a_dataframe_reads_like_its_file():
    for table in (frame(WIDE), frame(WIDE).convert_dtypes(), frame(WIDE).set_index("participant")):
        assert counts(read_responses(table, STUDY)) == COUNTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (TIDY, "no usable answers"),
        (TIDY + "secret,and,D,\n", "no usable answers"),
        (TIDY + "secret,and,D,1\nsecret,and,E,2\n", r"row 3, question E: .*not known to be yes or no"),
        (TIDY + "secret,and,D,1\nSecret,and,d,1\n", "rows 2 and 3: .*twice"),
        (TIDY + "001,and,D,1\n1,and,E,1\n", "rows 2 and 3: .*only in zeros"),
        (TIDY + "secret,andd,D,1\n", 'row 2: .*Did you mean "and"'),
        (TIDY + "secret,and,Q,1\n", "row 2: .*no such question"),
        (TIDY + "secret,and,,1\n", "row 2: .*no question"),
        (TIDY + "secret,and,D,1\n,and,E,1\n", "row 3: .*no participant"),
        (TIDY + "secret,and,D,0,5\n", "row 2 has more cells"),
        (TIDY + 'secret,and,D,"1\nb,and,D,1\n', "row 2 has a quotation mark"),
        ("participant,condition,D,D\nsecret,and,1,0\n", "two columns"),
        ("participant,condition,D,exclude\nb,and,1,secret\n", "row 2: the exclude column"),
        ("participant,group,condition,D\nb,young,and,1\nsecret,,and,1\n", "row 3: .*no group"),
        ("participant,condition,question,response,time_elapsed\nsecret,and,D,0,9\n", "jsPsych"),
        ("secret,and,D,1\nsecret,and,E,1\n", "has no column"),
        (SUMMARY + "and,D,20,0.5\n", "row 2: .*not a proportion"),
        (SUMMARY + "and,D,20,80\n", "row 2: .*not a proportion"),
        (SUMMARY + 'and,D,"1,000",1\n', "row 2: n is"),
        (SUMMARY + "and,D,20,8\nand,D,20,9\n", "rows 2 and 3"),
        ("condition,question,n,mean\nand,D,20,0.5\n", "no scale"),
        (b"PK\x03\x04 broken", "not a workbook"),
        ('[{"participant": "secret"', "not valid JSON"),
    ],
)
def test_an_ambiguous_table_is_refused_without_naming_anyone(read, content, message):
    with pytest.raises(BlicketError, match=f"lab.csv.*{message}") as error:
        read(content)
    assert "secret" not in str(error.value).lower()


def test_every_row_left_out_is_reported_and_unsure_is_not_missing(read):
    responses = read("participant,condition,D,E,exclude\n1,and,1,1,yes\n\n2,and,Don’t know,,\n3,or,1,0,no\n")
    assert sorted(reasons(responses)) == [(2, "excluded"), (4, "missing"), (4, "unsure")]
    assert [(r["question"], r["unsure"], r["missing"]) for r in responses.unanswered] == [
        ("D", 1, 0),
        ("E", 0, 1),
    ]
    assert list(responses.answers["person"]) == [0, 0]


def test_a_person_is_an_id_within_a_group(read):
    responses = read("participant,group,condition,D\n1,young,and,1\n1,old,and,1\n1,Young.,or,0\n")
    assert list(responses.answers["person"]) == [0, 1, 0]
    assert responses.groups == ["old", "young"]
    assert any("more than one condition" in note for note in responses.notes)


def test_doubtful_codings_get_a_note(read):
    text = "participant,group,condition,D\n1,adult,and,1\n2,adults,and,\n"
    notes = " ".join(read(text).notes)
    assert "count as two groups" in notes
    assert "a blank means no" in notes
    assert list(read(text, mapping={"responses": {"": "no"}}).answers["value"]) == [1, 0]


def test_trials_are_repetitions_or_positions_in_the_session(read):
    header = "participant,condition,question,trial,response\n"
    repeated = read(header + "a,and,D,10,1\na,and,D,9,0\nb,and,D,10,1\n")
    assert list(repeated.answers["trial"]) == [1, 0, 1]
    numbered = read(header + "a,and,D,1,1\na,and,E,2,0\nb,and,E,1,1\nb,and,D,2,1\n")
    assert list(numbered.answers["trial"]) == [0, 0, 0, 0]


def test_a_question_asked_in_two_phases_needs_its_phase(read):
    study = {"conditions": {"c": {"phases": [{"name": "before", "ask": "D"}, TEST | {"same_objects": True}]}}}
    with pytest.raises(BlicketError, match='"before:D" or "test:D"'):
        read("participant,D\n1,1\n", study)
    answers = read("participant,test:D,before D\n1,1,0\n", study).answers
    assert dict(zip(answers["phase"], answers["value"], strict=True)) == {"test": 1, "before": 0}


def test_ratings_need_a_scale_and_stay_within_it(read):
    text = "participant;condition;D;E\n1;and;7,5;10\n"
    with pytest.raises(BlicketError, match="--scale"):
        read(text)
    with pytest.raises(BlicketError, match="not a rating from 1 to 9"):
        read(text, scale=(1, 9))
    responses = read(text, scale=(0, 10))
    assert (list(responses.answers["value"]), responses.study.scale) == ([7.5, 10], (0, 10))


@pytest.mark.parametrize("chosen", ["DF", "fd", "F, D", "d & f", "D and F", "F+D", '[""D"",""F""]'])
def test_sets_counts_and_codes_that_belong_to_one_kind_of_question(read, chosen):
    text = f'participant,D,activates:FD,count:D,Make go\n1,2,yes,2,"{chosen}"\n'
    answers = read(text, MIXED, mapping={"responses": {2: "unsure"}}).answers
    assert dict(zip(answers["question"], answers["value"], strict=True)) == {
        "activates:DF": 1,
        "count:D": 2,
        "make_go": 0b101,
    }


def test_a_summary_of_a_choice_reports_those_who_chose_no_listed_option(read):
    responses = read("question,n,yes\nmake_go:FD,10,6\nmake_go:_,10,1\n", MIXED)
    assert responses.answers[["value", "count"]].to_numpy().tolist() == [[5, 6], [0, 1]]
    assert reasons(responses) == [(2, "3 of 10 chose no listed option")]
    with pytest.raises(BlicketError, match=r"row 3: .*more than n"):
        read("question,n,yes\nmake_go:FD,10,6\nmake_go:F,10,5\n", MIXED)


def test_bundled_results():
    assert reasons(read_responses(None, "gweon2010")) == [(4, "no n")]
    assert counts(read_responses(None, "lucas2014"))["exp3_conjunctive", "F"] == (27, 25)
    with pytest.raises(BlicketError, match="another study"):
        read_responses(read_responses(None, "gweon2010"), "lucas2014")


def test_the_mapping_in_the_error_works_once_filled_in(read):
    text = "ID,AGE GROUP,COND,T1_D,T1_E\n1,x,1,1,2\n2,x,1,1,\n3,x,0,2,1\n"
    with pytest.raises(BlicketError) as error:
        read(text)
    mapping = tomllib.loads(str(error.value).split("\n", 1)[1])
    with pytest.raises(BlicketError, match="not filled in"):
        read(text, mapping=mapping)
    mapping["conditions"] |= {"1": "and", "0": "or"}
    mapping["responses"] |= {"1": "yes", "2": "no"}
    responses = read(text, mapping=mapping)
    assert (counts(responses), responses.groups) == (COUNTS, ["x"])


def test_qualtrics_headers_and_previews(read):
    responses = read(
        "Status,IPAddress,ResponseId,Finished,condition,D,E\nResponse Type,IP,Response ID,Finished,c,D?,E?\n"
        + ",".join(['"{""ImportId"":""x""}"'] * 7)
        + "\n1,,R_0,1,and,Yes,Yes\n0,192.0.2.1,R_1,1,and,Yes,No\n0,,R_2,0,and,Yes,\n0,,R_3,1,or,No,Yes\n"
    )
    assert counts(responses) == COUNTS
    assert reasons(responses) == [(4, "Qualtrics preview"), (6, "missing")]
    assert "192.0.2.1" not in repr(responses)


def test_jspsych_buttons_are_never_guessed(read):
    tags = {"subject": 1, "condition": "and", "trial_type": "html-button-response"}
    trials = [{"response": 0}, {"question": "D", "response": 0}, {"question": "E", "response": 1}]
    text = json.dumps([tags | trial for trial in trials])
    for mapping in (None, {"responses": {0: "yes"}}):
        with pytest.raises(BlicketError, match="position of a jsPsych button"):
            read(text, mapping=mapping)
    responses = read(text, mapping={"responses": {0: "yes", 1: "no"}})
    assert (list(responses.answers["value"]), reasons(responses)) == ([1, 0], [(1, "no question")])


@pytest.mark.parametrize("saved", [json.dumps, survey_csv], ids=["json", "csv"])
def test_a_jspsych_survey_may_hold_several_questions(read, saved):
    def trials(first, second):
        pages = [
            ("001", "and", {"name": "Robin"}),
            ("001", "and", {first: "Yes", second: "No", "school": "Elm"}),
            ("002", "and", {second: "", first: "Yes"}),
            ("003", "or", {first: "No"}),
            ("003", "or", {second: "Yes"}),
        ]
        keys = ("subject", "condition", "response")
        return saved([dict(zip(keys, page, strict=True), trial_type="survey-multi-choice") for page in pages])

    responses = read(trials("D", "e"))
    assert counts(responses) == COUNTS
    assert reasons(responses)[0][1] == reasons(responses)[1][1] == "no question"
    assert not any(word in repr(responses.left_out) + repr(responses.notes) for word in ("Robin", "Elm"))
    with pytest.raises(BlicketError, match="no survey trial names a question"):
        read(trials("Q0", "Q1"))
    assert counts(read(trials("Q0", "Q1"), mapping={"questions": {"Q0": "D", "Q1": "E"}})) == COUNTS


def test_jspsych_6_surveys_and_their_likert_positions(read):
    text = 'trial_type,subject,condition,responses\nsurvey-likert,1,and,"{""D"":0,""E"":1}"\n'
    with pytest.raises(BlicketError, match="position of a jsPsych button"):
        read(text)
    assert list(read(text, mapping={"responses": {0: "yes", 1: "no"}}).answers["value"]) == [1, 0]


def test_several_sheets_of_answers_need_a_choice(read):
    rows = [line.split(",") for line in WIDE.split()]
    content = workbook(pilot=rows[:2], final=rows)
    with pytest.raises(BlicketError, match="pilot, final"):
        read(content)
    assert counts(read(content, sheet="Final")) == COUNTS


def test_covariates_follow_their_people(read):
    responses = read("participant;condition;D;Age\na;and;;3\nb;and;1;4,5\nc;or;0;6\n", covariates=["age"])
    assert list(responses.covariates["age"][responses.answers["person"]]) == [4.5, 6]
    with pytest.raises(BlicketError, match=r"row 3: .*differs"):
        read("participant,condition,D,age\na,and,1,3\na,or,1,4\n", covariates=["age"])
    with pytest.raises(BlicketError, match="thousands"):
        read("participant;condition;D;days\na;and;1;1,250\n", covariates=["days"])


def test_events_make_each_person_an_episode(read):
    events = "participant,step,objects,activated,chosen_by\n2,10,f d,1,participant\n2,9,E,0,experimenter\n"
    responses = read(WIDE, events=frame(events + "7,1,D,0,participant\n"))
    assert list(responses.episodes) == [1]
    phase = responses.episodes[1].phases[1]
    assert " ".join(map(str, phase.events)) == "D- E- DF+ E- DF+"
    assert phase.questions[2:] == (Question(questions.TEST, ("D", "E", "F"), 4),)
    tests = responses.answers.query("question == 'test'")
    assert tests[["person", "trial", "value"]].to_numpy().tolist() == [[1, 4, 0b101]]
    assert reasons(responses)[-1] == (3, "events: participant not among the responses")
    for row, message in [("2,9,D,0,participant", "step twice"), ("2,1,Z,0,participant", "not a set")]:
        with pytest.raises(BlicketError, match=message):
            read(WIDE, events=frame(events + row))


def test_a_table_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 2)
    with pytest.raises(BlicketError, match="past the limit"):
        read(WIDE)


def test_summarize_intervals():
    once = summarize(STUDY, frame(SUMMARY + "and,D,10,0\n")).tables["responses"][0]
    assert (once["low"], once["high"]) == (0, pytest.approx(1 - 0.025**0.1))
    # Saying the same thing ten times over tells no more about people than saying it twice.
    rows = [(p, "and", "D", t, p % 2) for p in range(20) for t in range(10)]
    table = pd.DataFrame(rows, columns=["participant", "condition", "question", "trial", "response"])
    twice, often = (
        summarize(STUDY, part).tables["responses"][0] for part in (table.query("trial < 2"), table)
    )
    assert (often["n"], often["people"], often["low"]) == (200, 20, pytest.approx(twice["low"]))


def test_the_command():
    result = CliRunner().invoke(main, ["summarize", "lucas2014", "--group", "children", "--format", "json"])
    records = json.loads(result.stdout)["responses"]
    assert {record["group"] for record in records} == {"children"}
    assert list(records[0].values())[:6] == ["children", "exp1_conjunctive", "test", "D", 16, 9]


def test_reading_and_summarizing_do_not_wait_for_scipy_stats():
    code = "import sys, blicket; blicket.summarize('lucas2014'); assert 'scipy.stats' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_large_cell_is_read_without_changing_the_csv_module(read):
    before = csv.field_size_limit(1000)
    try:
        assert (
            counts(read(WIDE.replace("D,E\n001,and,1,0", "D,E,image\n001,and,1,0," + "x" * 10**6))) == COUNTS
        )
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(before)


WAVES = "participant,group,condition,D,age\nz,one,and,,9\na,one,and,1,3\nb,one,and,0,4\nb,two,and,1,5\nc,two,and,1,\n"


def test_ids_that_recur_between_groups(read):
    unsaid, different, same = (read(WAVES, covariates=["age"], same_people=s) for s in (None, False, True))
    (note,) = set(unsaid.notes) - set(different.notes)
    assert all(part in note for part in ("1 ID", "different people", "--same-people", "--different-people"))
    assert list(unsaid.answers["individual"]) == list(different.answers["individual"]) == [0, 1, 2, 3]
    assert list(same.answers["individual"]) == [0, 1, 1, 2]
    assert list(same.covariates["age"][same.answers["person"]][:3]) == [3, 4, 5]
    assert set(read_responses(None, "lucas2014").answers["individual"]) == {-1}
    events = frame("participant,group,step,objects,outcome\nb,two,1,D,1\n")
    assert list(read(WAVES, same_people=True, events=events).answers["individual"]) == [0, 1, 1, 2, 1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (WIDE, {"same_people": True}, "no ID is in two"),
        (SUMMARY + "and,D,9,4\n", {"same_people": True}, "only summaries"),
        ("participant,group,condition,D\n01,x,and,1\n1,y,and,1\n", {"same_people": True}, "only in zeros"),
        (WIDE, {"mapping": {"exclude": {"fussy": "yes"}}}, "no exclude column"),
        (WIDE, {"mapping": {"groups": {"1": "children"}}}, "no group column"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(read, content, options, message):
    with pytest.raises(BlicketError, match=message):
        read(content, **options)


def test_summarize_describes_covariates(read):
    assert summarize(STUDY, read(WAVES + "a,one,or,1,3\n", covariates=["age"])).tables["covariates"] == [
        {"group": "one", "covariate": "age", "n": 2, "mean": 3.5, "sd": pytest.approx(0.5**0.5)},
        {"group": "two", "covariate": "age", "n": 1, "mean": 5, "sd": None},
    ]


def test_neither_trials_nor_spellings_follow_the_order_of_rows(read):
    header = "participant,group,condition,question,trial,response\n"
    rows = ["a,Kids,and,D,t10,1\n", "a,kids,and,D,t9,0\n"]
    for order in (rows, rows[::-1]):
        answers = read(header + "".join(order)).answers.sort_values("trial")
        assert answers[["group", "value"]].to_numpy().tolist() == [["kids", 0], ["kids", 1]]


EVERY_KIND = {"conditions": {"c": {"phases": [MIXED["conditions"]["c"]["phases"][0] | {"ask_rule": True}]}}}
ANSWERS = {"participant": "p", "condition": "c", "phase": "test", "question": "D", "response": "yes"}
CELL = {"condition": "c", "question": "D", "n": 9, "yes": 4}
MEAN = {"question": "count:D", "n": 9, "mean": 2, "sd": 1}


@pytest.mark.parametrize("text", ["Robin", "make_go:Robin", "20190304"])
@pytest.mark.parametrize(
    ("row", "column", "options"),
    [
        *((ANSWERS, column, {}) for column in ("condition", "phase", "question", "response", "exclude")),
        *((ANSWERS | {"question": name}, "response", {}) for name in ("make_go", "rule")),
        (ANSWERS, "response", {"scale": (0, 10)}),
        ({"participant": "p", "condition": "c"}, "T1_D", {}),
        ({"participant": "p", "T1_D": 1}, "COND", {}),
        ({"condition": "c", "question": "D"}, "response", {}),
        *((CELL, column, {}) for column in ("condition", "question", "yes")),
        (MEAN, "sd", {"scale": (0, 10)}),
    ],
)
def test_no_message_shows_free_text(row, column, options, text):
    if column == "sd" and text.isdigit():
        text = f"-{text}"
    table = pd.DataFrame([row | {column: text, "trial": trial} for trial in range(4)])
    with pytest.raises(BlicketError) as error:
        read_responses(table, STUDY if column == "COND" else EVERY_KIND, **options)
    assert not any(part in str(error.value).lower() for part in ("robin", "20190304"))


def test_no_message_shows_a_name_in_place_of_a_number_or_an_event():
    event = {
        "participant": "p",
        "phase": "test",
        "step": 1,
        "objects": "D",
        "outcome": 1,
        "chosen_by": "self",
    }
    cases = [([ANSWERS], {"events": pd.DataFrame([event | {key: "Robin"}])}) for key in event]
    cases += [([MEAN | {key: "Robin"}], {}) for key in ("n", "mean")]
    cases += [([ANSWERS | {"question": "count:D", "response": "Robin"}], {})]
    cases += [([ANSWERS | {"age": "Robin"}], {"covariates": ["age"]})]
    cases += [([ANSWERS | {"response": '{"Q0": "Robin"}', "trial_type": "survey-text"}], {})]
    for rows, options in cases:
        with pytest.raises(BlicketError) as error:
            read_responses(pd.DataFrame(rows), EVERY_KIND, **options)
        assert "robin" not in str(error.value).lower()


def test_the_template_lists_only_codes_that_name_no_one(read):
    answers = ["ja", "Ja", "ja", "2", "k", "Robin said so", "Robin said so"]
    with pytest.raises(BlicketError, match="row 2, question D") as error:
        read(TIDY + "".join(f"p{i},and,D,{answer}\n" for i, answer in enumerate(answers)))
    assert set(tomllib.loads(str(error.value).split("\n", 1)[1])["responses"]) == {"ja", "2", "k"}
