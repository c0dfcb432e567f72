"""Finding the study's conditions and questions by the names that a file uses."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from blicket.errors import BlicketError, nearest
from blicket.study import Condition, Question, Study
from blicket.study.questions import QuestionType
from blicket.text import fold, squash


@dataclass(frozen=True)
class Cell:
    """One question in one phase of one condition."""

    condition: str
    phase: str
    question: Question

    @property
    def name(self) -> str:
        """The question's label with its phase, as in `test:D`."""
        return f"{self.phase}:{self.question.label}"


def _any_name(types: Iterable[QuestionType]) -> str:
    """A pattern for these types' names, however their words are joined."""
    return "|".join(re.escape(each.name).replace("_", ".?") for each in types) or "(?!)"


class Questions:
    """A study's questions by label (`D`), or by phase and label (`test:D`)."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._conditions = {fold(condition.name): condition for condition in study.conditions}
        self._cells: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
        self.cells = [
            Cell(condition.name, phase.name, question)
            for condition in study.conditions
            for phase in condition.phases
            for question in phase.questions
        ]
        types = {cell.question.type for cell in self.cells}
        about_sets = {c.question.type for c in self.cells if len(c.question.objects) > 1}
        # A set's objects may be named in any order, and a summary names an option after its choice.
        self._set = re.compile(f"(.*?(?:{_any_name(t for t in about_sets if not t.is_choice)}) )(.*)")
        choices = _any_name(t for t in types if t.is_choice)
        self._option = re.compile(rf"((?:.*?[\s:_.])??(?:{choices}))\s*:\s*(.+)", re.IGNORECASE)
        self.labels = list(dict.fromkeys(cell.question.label for cell in self.cells))
        for cell in self.cells:
            for key in {self._key(cell.question.label), self._key(cell.name)}:
                self._cells[key][cell.condition].append(cell)

    def _key(self, text: str) -> str:
        if not (match := self._set.fullmatch(text := squash(text))):
            return text
        objects = match[2] if match[2].isalpha() else re.split(r"[\s,;&+]+", match[2])
        return match[1] + " ".join(sorted(objects))

    def split_option(self, text: str) -> tuple[str, str]:
        """`make_go:DF` as the question and the option. Other names have no option."""
        match = self._option.fullmatch(text[:500])
        return (match[1], match[2]) if match else (text, "")

    def named(self, text: str) -> set[Cell]:
        """Every cell that a name could mean."""
        by_condition = self._cells.get(self._key(text), {}) if text else {}
        return {cell for cells in by_condition.values() for cell in cells}

    def knows(self, text: str) -> bool:
        return bool(text) and self._key(text) in self._cells

    def condition(self, text: str) -> Condition | None:
        if fold(text) in self._conditions:
            return self._conditions[fold(text)]
        alike = [condition for condition in self.study.conditions if squash(condition.name) == squash(text)]
        return alike[0] if len(alike) == 1 else None

    def phase(self, condition: Condition, text: str) -> int:
        names = [phase.name for phase in condition.phases]
        for simplify in (fold, squash):
            if len(found := [i for i, name in enumerate(names) if simplify(name) == simplify(text)]) == 1:
                return found[0]
        raise BlicketError(
            f'condition "{condition.name}" has no such phase. {nearest(text[:40], names)} '
            "A mapping can translate it, under [phases]."
        )

    def find(self, condition: Condition, phase: str, text: str) -> Cell | None:
        """The cell that a name means, or None if this condition and phase do not ask it."""
        cells = self._cells.get(self._key(text), {}).get(condition.name, [])
        if phase and cells:
            name = condition.phases[self.phase(condition, phase)].name
            cells = [cell for cell in cells if cell.phase == name]
        cells = [cell for cell in cells if fold(cell.question.label) == fold(text)] or cells
        if len(cells) > 1:
            names = [f'"{cell.name}"' for cell in cells[:5]]
            raise BlicketError(
                f'the question could be {" or ".join(names)} in condition "{condition.name}". '
                "Name it in one of those ways, or give its phase in a phase column."
            )
        return cells[0] if cells else None
