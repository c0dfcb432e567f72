"""People's answers as one tidy table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pandas import DataFrame

from blicket.errors import BlicketError, nearest
from blicket.results import Record
from blicket.study import Condition, Study

PLACE = ["group", "condition", "phase", "question"]  # the columns that say whose answer to what a row is


@dataclass(frozen=True, eq=False)
class Responses:
    """Answers, checked against a study. Nothing in it but its `paths` can identify a person.

    `answers` has one row for each usable answer (no missing or unsure ones), with the columns

    - `person`: a code from 0 up for each ID within a group, or -1 throughout for published summaries;
    - `individual`: the same, but with one code for an ID in all groups if they have the same people;
    - `group`, `condition`, `phase`, `question`: categorical, spelled as the study spells them;
    - `trial`: from 0 up, which asking of the question this was; for a `test`, the question's `step`;
    - `value`: 1 or 0 for yes or no, a rating on `study.scale`, a count, or the code of an option;
    - `count`: how many people the row stands for; 1 unless it is a summary;
    - `sd`: NaN, except in a summary of ratings or counts that gives it. There `value` is the mean.

    A summary of yes/no answers or choices has a row for each answer, with its `count`.
    `covariates` has a row for each person code and a numeric column for each covariate that was named.
    `episodes` has the conditions of people who saw events of their own, by person code.
    `left_out` has the records `row`, `question`, `reason`, and first `file` if there were several tables.
    `unanswered` has the records `group`, `condition`, `phase`, `question`, `unsure`, `missing`.
    `ordered_trials` is false where trials have labels, such as `pre` and `post`, that do not say which came
    first. `paths` are the files that were opened, so that no output replaces one.
    `files` has the records `file`, `sheets` (those with the answers) and `sha256`, of the bytes that were read.
    """

    study: Study
    answers: DataFrame
    covariates: DataFrame = field(default_factory=DataFrame)
    episodes: Mapping[int, Condition] = field(default_factory=dict)
    left_out: tuple[Record, ...] = ()
    unanswered: tuple[Record, ...] = ()
    notes: tuple[str, ...] = ()
    source: str = "responses"
    ordered_trials: bool = True
    paths: tuple[str, ...] = field(default=(), repr=False)
    files: tuple[Record, ...] = ()

    @property
    def groups(self) -> list[str]:
        return sorted(self.answers["group"].unique())

    @property
    def has_people(self) -> bool:
        return bool(self.answers["person"].iloc[0] >= 0)

    def need_people(self, purpose: str) -> None:
        """Refuse what cannot honestly be done with summary counts."""
        if not self.has_people:
            raise BlicketError(
                f"{self.source}: {purpose} needs each person's answers, and this has only summaries. "
                "Give a file with a participant column."
            )

    def only(self, *groups: str) -> Responses:
        """The answers of just these groups."""
        for group in groups:
            if group not in self.groups:
                raise BlicketError(f'{self.source} has no group "{group}". {nearest(group, self.groups)}')
        return replace(
            self,
            answers=self.answers[self.answers["group"].isin(groups)],
            unanswered=tuple(record for record in self.unanswered if record["group"] in groups),
        )
