"""The library's notes and errors, for a reader who has no command line."""

import re
from collections.abc import Iterable, Iterator

from blicket.present.prose import reworded
from blicket.present.report.elements import Text
from blicket.present.report.numbers import capitalised

# Stand-ins for the paths with which errors begin.
DATA, STUDY = "the data", "the study"

# What the report says in its own words, beside the table that it is about.
_SAID_ELSEWHERE = re.compile(
    r"`summarize` lists them|^Tail: |^The study plans no contrast|^Contrasts are tested by|is planned but not tested"
    r"|^These are (undetermined|at a bound): |^The model does not fit|folds are too few|asked more than once: n "
    r"|^Read (?!\d+ table)"
)
_REWORDED = {
    rf"^({DATA}|{STUDY}): (?=has )": r"\1 ",
    rf"^({DATA}|{STUDY})[:,] ": "",
    r'^the test "\w+" cannot be run: ': "",
    r"^no test can be run: ": "",
    r"^it needs at least two people": "a test needs at least two people",
    r"^.* has no belief of the kind .*": "the model cannot answer every kind of question that was asked.",
    r"has no answers that a model": "have no answers that a model",
    r"\bno sd\b": "no standard deviation",
    r"^holding out a condition needs .*": "these summaries have only one design, so no other is left to predict.",
    r"^holding out participants needs .*": "there is only one participant, so nobody is left to predict.",
    r'^model "\w+" says how other groups depart .*': (
        "the model says how other groups depart from the adults, and no group was chosen as the reference."
    ),
    r"; --name-files names them": ", since their names may identify people",
    r"unless the study's `within` says otherwise": "unless the study says that the same people did them",
    r"say so with `within` in the study": "say in the study that the same people did those conditions",
    r"Say which is right with --same-people .*": "If they are the same people, have the file read that way.",
    r'map "" = "no"': "have blanks read as no",
    r"map \[columns\] group = (.*)\.$": r"choose \1 as the group column.",
    r", and translate them under \[groups\]": "",
    r"If they should be, use a mapping": "If they should be, say what each one holds",
    r"\b(by the mapping|under \[(keep|drop)\])": "in the settings for reading the file",
    r"`gee` replaces the t test, as for a contrast": "generalised estimating equations (GEE) replace the t test",
    r"so cells are treated as independent": "so the answers to different questions are treated as independent",
    r"\bmake_go\b": "put on",
    r", as with study\.only\(\.\.\.\)|, with study\.only\(\.\.\.\)|, as with --set \S+\d": "",
}
_FOR_PROGRAMMERS = re.compile(r"(?<![\w-])--[a-z]|`\w+`|\w=[.,)\[]|\bPython\b|\bTOML\b|\[[a-z]+\]|\"\+\w+\"")


def plain(message: object) -> str:
    return reworded(message, _REWORDED, _FOR_PROGRAMMERS.search)


def sentence(message: object) -> str:
    return capitalised(plain(message)).removesuffix(".") + "."


def notes(messages: Iterable[str]) -> Iterator[Text]:
    return (Text(plain(message), "note") for message in messages if not _SAID_ELSEWHERE.search(message))
