"""Studies: conditions, phases, the event notation and study files."""

from blicket.study.files import BUNDLED, StudySource, bundled_data, load_study, save_study
from blicket.study.parts import RULES, Box, Condition, Event, Phase, Question, Study

__all__ = [
    "BUNDLED",
    "RULES",
    "Box",
    "Condition",
    "Event",
    "Phase",
    "Question",
    "Study",
    "StudySource",
    "bundled_data",
    "load_study",
    "save_study",
]
