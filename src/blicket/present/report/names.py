"""A study's questions and cells in the reader's words."""

from collections.abc import Iterator

import numpy as np

from blicket.present.report.elements import Column
from blicket.present.tables import shown
from blicket.responses.table import Responses
from blicket.results import Record
from blicket.study.notation import NOTHING
from blicket.study.questions import TEST, QuestionType

_QUANTITIES = {"Proportion yes": "proportion of yes answers", "Proportion choosing": "proportion of choices"}


def quantity(answer_type: QuestionType) -> str:
    """What a mean of such answers is called."""
    return _QUANTITIES.get(answer_type.axis, answer_type.axis.lower())


def phase_name(name: str) -> str:
    return f"phase {name}" if name.isdigit() else name


def group_name(name: str) -> str:
    """A bare number would be read as a count."""
    return f"group {name}" if name.replace(".", "").isdigit() else name


class Names:
    """Words for the labels in one study's tables. A group or phase is named only where there are others."""

    def __init__(self, responses: Responses) -> None:
        study, answers = responses.study, responses.answers
        self.has_groups = responses.groups != ["all"]
        phases = answers.groupby(["condition", "question"], observed=True)["phase"].nunique()
        self._repeated = set(phases[phases > 1].index)
        self._types = {item.question.label: study.answer_type(item.question) for item in study.items}
        # What tests call a question, or a feature of a choice, with or without its phase.
        self.measures: dict[str, tuple[str, QuestionType]] = {}
        for item in study.items:
            answer_type, phase = study.answer_type(item.question), item.place["phase"]
            for name, _, _ in answer_type.measures(item.question, np.zeros(0)):
                words = self.question(name)
                self.measures[name] = words, answer_type
                self.measures.setdefault(f"{phase}:{name}", (f"{words} ({phase_name(phase)})", answer_type))

    def answer_type(self, label: str) -> QuestionType:
        """Of a question, an option such as `make_go:DF`, or a feature such as `make_go includes D`."""
        return self._types.get(label) or self._types.get(label.replace(" ", ":").partition(":")[0], TEST)

    def is_proportion(self, cell: Record) -> bool:
        return not self.answer_type(cell["question"]).is_numeric

    def question(self, label: str) -> str:
        """`make_go:DF` is `put on: DF`. A label that is an object's name stays as it is."""
        answer_type = self.answer_type(label)
        rest = label.removeprefix(answer_type.name)
        if rest == label or (label in self._types and not answer_type.is_choice and ":" not in label):
            return label
        rest = rest[1:].removeprefix("has ")
        if answer_type.is_choice and rest == NOTHING:
            rest = "nothing"
        elif rest in getattr(answer_type, "choices", ()):
            rest = rest.replace("_", " ")
        return ": ".join(filter(None, [answer_type.heading or answer_type.name, rest]))

    def asked(self, cell: Record) -> str:
        question = self.question(cell["question"])
        # A difference between conditions has no one condition.
        is_repeated = any(
            label == cell["question"] or cell["question"].startswith(f"{label}:")
            for condition, label in self._repeated
            if cell.get("condition", condition) == condition
        )
        return f"{question} ({phase_name(cell['phase'])})" if is_repeated else question

    def cell(self, cell: Record) -> str:
        group = f" among {group_name(cell['group'])}" if self.has_groups else ""
        return f"“{self.asked(cell)}” in {cell['condition']}{group}"

    def group_column(self) -> Column:
        return Column(
            "Group", lambda row: shown(row.get("group")) if self.has_groups else "", is_number=False
        )

    def place_columns(self) -> Iterator[Column]:
        yield self.group_column()
        yield Column.of_words("Condition", "condition")
        yield Column("Question", self.asked, is_number=False)
