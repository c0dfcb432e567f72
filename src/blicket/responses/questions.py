"""Finding the study's conditions and questions by the names that a file uses."""

import re
from collections import defaultdict
from dataclasses import dataclass

from blicket.errors import BlicketError, nearest
from blicket.responses.cells import fold, squash
from blicket.study import Condition, Question, Study

CHOICES = ("make_go", "stop", "rule", "test")


@dataclass(frozen=True)
class Cell:
    """One question in one phase of one condition."""

    condition: str
    phase: str
    question: Question


def is_rated(question: Question, study: Study) -> bool:
    """Whether the answers to a question are ratings on the study's scale."""
    return study.scale is not None and question.kind in ("judgment", "activates")


def _key(text: str) -> str:
    before, word, objects = squash(text).partition("activates ")
    names = re.split(r"[\s,;&+]+", objects)
    return before + word + " ".join(sorted(objects if objects.isalpha() else names))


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
        self.labels = list(dict.fromkeys(cell.question.label for cell in self.cells))
        for cell in self.cells:
            for key in {_key(cell.question.label), _key(f"{cell.phase}:{cell.question.label}")}:
                self._cells[key][cell.condition].append(cell)

    def named(self, text: str) -> set[Cell]:
        """Every cell that a name could mean."""
        by_condition = self._cells.get(_key(text), {}) if text else {}
        return {cell for cells in by_condition.values() for cell in cells}

    def knows(self, text: str) -> bool:
        return bool(text) and _key(text) in self._cells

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
        cells = self._cells.get(_key(text), {}).get(condition.name, [])
        if phase and cells:
            name = condition.phases[self.phase(condition, phase)].name
            cells = [cell for cell in cells if cell.phase == name]
        cells = [cell for cell in cells if fold(cell.question.label) == fold(text)] or cells
        if len(cells) > 1:
            names = [f'"{cell.phase}:{cell.question.label}"' for cell in cells[:5]]
            raise BlicketError(
                f'the question could be {" or ".join(names)} in condition "{condition.name}". '
                "Name it in one of those ways, or give its phase in a phase column."
            )
        return cells[0] if cells else None
