"""The library's messages in the page's words. Theirs speak of options and files, which the page has as controls."""

import re

from blicket.present.prose import reworded

NO_ROOM = "This computer has no room for the page’s files. Free some space on its disk, and try again."
_ROWS = "Say which rows count under “Rows”."
_CODES = "Say what it means under “Codes”."

# Each pattern, in this order, with what takes its place.
_REWORDINGS = {
    r"\S*/uploads/[0-9a-f]{32}/|[A-Z]:\\.*?\\uploads\\[0-9a-f]{32}\\": "",
    r"^(study|the \d+ paths given)(, |: )": "",
    r"(?s) ?Fill this in, save it as mapping\.toml.*": "",
    r"(?s).*: cannot be written \((No space left|Disk quota|File too large).*": NO_ROOM,
    # Studies
    r"cannot be read as a study file: .*\(at line (\d+).*": (
        r"is not a study file, or is damaged at line \1. Files of answers go under the step “Answers”."
    ),
    r"cannot be read as a study file: .*": "is not a study file. Files of answers go under the step “Answers”.",
    r'(contrast "[^"]*"), "(first|second)"': r"\1",
    r'contrast "': 'comparison "',
    r'Add ask = "A" to a phase': "Add events or a question to it, or remove it",
    r"Write ask_link = true or ask_strength = true": "Tick a question",
    r'"scale" must give the lowest rating, then the highest.*': "the highest rating must be above the lowest.",
    r'"same_objects" needs a phase before it\. Remove the key': "the first phase has no earlier objects. Untick that",
    r'"repeat" brings fresh objects, but "same_objects" keeps': "showing it again brings fresh objects, but it keeps",
    r"add same_objects = true": "add “Same objects as the phase before”",
    r"is not a declared name": "is not among the names",
    r'under "objects"': "under “Names of the objects”",
    r'"told" takes one object for each key.*': "labels are told one object at a time, as in A+ B-.",
    r'"with_cause"': "“Effects with the cause”",
    r'"without_cause"': "“Effects without it”",
    r'"priors" needs one number for each of the "extensions"': "there must be one weight for each set",
    r'"extensions"': "“Sets that might have the property”",
    r'"(box|places)"': r"\1",
    r'"repeat" has a value that cannot be used.*': "a phase can be shown from 1 to 200 times.",
    r'"weight" has a value that cannot be used.*': "how much a phase counts must be from 0 to 1.",
    r'"box\[\.\.\.\]" has a value that cannot be used.*': "a box needs a number from 0 up for each kind.",
    r"Give a number, as in second = 2": "Compare it with other answers",
    r", or allow for noise, as with --set noise=0\.05": ", or raise the chance that a ball misbehaves",
    r"\. Use the model graded, or raise the chance that a ball misbehaves": "",
    r'Use fewer, or sample with the part "\+mcmc".*': "Use fewer.",
    # Answers
    r" \(--name-files shows which file is which\)|; --name-files names them": "",
    r"Name one with --sheet, or repeat --sheet to read several\..*": (
        "Tick those that count under “Sheets”. To keep them apart, choose (sheet) as the group."
    ),
    r"To read it, name it with --sheet": "To read it, tick it under “Sheets”",
    r"the (\d+) paths given": r"\1 files",
    r"give their folder instead": "choose the separate files instead",
    r"Map the column or the survey's names.*|Say which is which in a mapping.*": (
        "Say which is which under “Questions”."
    ),
    r'(does not say what that one meant|or write "none")\.': rf"\1. {_CODES}",
    r"(has no column for any of the questions \(.*\)\.) A table needs.*": (
        r"\1 Say which column holds each under “Questions”."
    ),
    r"(any of the questions \(.*\)\.) A table needs.*": r"\1 Say which is which under “Columns” and “Questions”.",
    r"A table needs participant, condition and either.*": "Say which is which under “Columns”.",
    r'for "response"': "for the answer",
    r'for "n"': "for the number of people",
    r'for "yes"': "for the number of yeses",
    r", or rename them and give each a trial in a mapping": ", or rename them and give each a trial under “Questions”",
    r"Or map your (codes|names)\.": "Or say what yours mean, from the lists.",
    r"If the answers are ratings, state their scale \(--scale.*": (
        "Under “Codes”, give the scale if it is a rating, or else say what it means."
    ),
    r"For ratings, state it \(--scale.*?\)": "For ratings, give it",
    r"Correct it or the scale, or say what it means in a mapping.*": (
        "Correct the scale, or say what it means under “Codes”."
    ),
    r", or map it under \[\w+\]": ", or say what it means under “Codes”",
    r"Say which under \[covariates\].*": _CODES,
    r'Write "yes" to exclude and leave it blank to keep.*': _CODES,
    r'If a blank means no, map "" = "no"': "If a blank means no, say so under “Codes”",
    r"A mapping can translate it, under \[phases\]\.": _CODES,
    r"translate them under \[groups\]": "name the groups under “Codes”",
    r"To leave such rows out, put .*|Move such files away, or to read.*|Under \[keep\] in a mapping, give.*": _ROWS,
    r"Or in a mapping put .*|If it is, remove it or list its ID.*|If not, put .* under \[keep\].*": _ROWS,
    r"Mark one visit in an exclude column, or list it.*": "Leave out one visit under “Rows”.",
    r"select rows under \[keep\] or \[drop\] in a mapping": "leave some out under “Rows”",
    r" under \[(keep|drop)\] are in no row": " under “Rows” are in no row",
    r"has no (\w+) column for \[\w+\]\..*": (
        r"has no \1 column, but the mapping has codes for one. Choose it under “Columns”."
    ),
    r"Correct the mapping\.( Where tables name it.*)?": "Choose another, or press “Forget the mapping”.",
    r'map \[columns\] group = ("[^"]*")': r"choose \1 as the group under “Columns”",
    r"If they should be, use a mapping": "If they should be, choose them under “Columns” or “Questions”",
    r"Give each its object under \[questions\].*": "Say which object each stands for under “Questions”.",
    r"Say which is right with --same-people.*": "Say which is right under “Columns”.",
    r"say so with `within` in the study": "say at the step “Study” that each person does every condition",
    r" See `summarize`\.": "",
    r"this needs pyreadstat\. Run: .*": "SPSS files cannot be read on this computer. Save the data as CSV or Excel.",
    r"^mapping, \[(\w+)\]": r"the mapping’s \1",
    r'write "D", or \{.*': "this entry is damaged. Press “Forget the mapping”.",
    r"^mapping: unknown table.*": "that file is not a saved mapping. Press “Forget the mapping”.",
    # Planning
    r" `participants` is per condition, and `total` counts each person once\.": "",
    r"whereas `stats` corrects": "whereas the report corrects",
    r"divide --level": "divide the level",
    r"person_sd": "spread",
    r"yes_bias": "leaning to say yes",
    r" Give a fit to allow for their uncertainty\.": "",
    r'^wording, \[\w+\], "(\w+)"': r"the text for “\1”",
    r"Put your approved text in wording\.toml": "Put your approved text under “Consent”",
    r", and give it with --datapipe-id": "",
    r"Name one of (.*) with --reference, or reference=": r"Choose one of \1 to compare the others with",
}

_QUOTED = re.compile(r'"[^"]*"|“[^”]*”')
_JARGON = re.compile(r"(?<![\w+-])--[a-z]|TOML|Python|\bpip\b|`|\[[a-z_]+[.\]]|\w = |\w=\.")


def plain(message: object) -> str:
    """A message or note, as the page shows it."""
    text = reworded(message, _REWORDINGS, lambda mend: _JARGON.search(_QUOTED.sub("", mend)))
    is_word = re.match(r"[a-z]+\b(?![._-]\w)", text)  # a file's name keeps its case
    return text[0].upper() + text[1:] if is_word else text
