"""All that the user has entered. `Work` goes into links and the browser's storage, and `Data` never does.

Numbers are kept as they were typed, so that a mistake stays in view to be mended.
"""

import base64
import zlib
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from blicket.errors import BlicketError

MAX_MEGABYTES = 50  # of all uploads together
MAX_FILES = 2000
_MAX_WORK = 2**22  # bytes, unpacked

type Typed = dict[str, str | bool]


class _Part(Struct, omit_defaults=True):
    """Defaults are left out, which keeps links short."""


class Kind(_Part):
    """One kind of object in a box."""

    name: str
    count: str = "1"
    place: str = ""


class Draft(_Part):
    """A condition. Its `fields` and `phases` have a study file's keys."""

    name: str
    fields: Typed = {}
    kinds: list[Kind] = []
    phases: Annotated[list[Typed], Meta(min_length=1)] = field(default_factory=lambda: [{}])


class Side(_Part):
    """Some answers. A blank is every condition, or every question."""

    condition: str = ""
    question: str = ""


class Comparison(_Part):
    """A planned contrast. One that the controls cannot express is `kept` as its keys."""

    name: str
    first: Side = field(default_factory=Side)
    second: Side = field(default_factory=Side)
    against: Literal["second", "chance", "groups", "second_by_group"] = "second"
    tail: Literal["two-sided", "greater", "less"] = "two-sided"
    kept: dict[str, Any] | None = None


class Plan(_Part):
    """For a sample size. The `expected` means are kept by what each is the mean of."""

    aim: Literal["comparison", "accounts"] = "comparison"
    comparison: str = ""
    expected: dict[str, str] = {}
    sd: str = ""
    person_sd: str = "1"
    level: str = "0.05"
    accounts: dict[str, bool] = {}
    sizes: str = "10 20 40 80 160"
    target: str = "0.9"
    replicates: str = "500"


class Materials(_Part):
    """For an export. `words` are by their table and key in a wording file, as in `names.blicket`."""

    participants: str = ""
    seed: str = "0"
    save: Literal["download", "datapipe", "jatos"] = "download"
    datapipe_id: str = ""
    words: dict[str, str] = {}


class Settings(_Part):
    """What a study file has no keys for. `sliders` has only those that were moved, by learner."""

    sliders: dict[str, dict[str, float]] = {}
    about: Literal["both", "blickets", "form"] = "both"
    accounts: dict[str, bool] = {}
    plan: Plan = field(default_factory=Plan)
    materials: Materials = field(default_factory=Materials)


class Work(_Part):
    """A study in the making, with the condition and phase in view and the objects `placed` on the machine."""

    task: Literal["", "causal", "sampling", "ordered", "contingency"] = ""
    example: str = ""  # the bundled study that it began as
    title: str = ""
    rated: bool = False
    low: str = "0"
    high: str = "10"
    within: bool | list[list[str]] = False
    reference: str | None = None
    conditions: list[Draft] = []
    comparisons: list[Comparison] = []
    current: int = 0
    phase: int = 0
    placed: list[str] = []
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        if self.task and not (
            0 <= self.current < len(self.conditions) and 0 <= self.phase < len(self.draft.phases)
        ):
            raise ValueError("nothing is in view")

    @property
    def draft(self) -> Draft:
        return self.conditions[self.current]

    def show(self, condition: int, phase: int | None = None) -> None:
        """Bring a phase into view, by default the condition's last."""
        place = condition, len(self.conditions[condition].phases) - 1 if phase is None else phase
        if place != (self.current, self.phase):
            self.current, self.phase, self.placed = *place, []


class Upload(Struct, frozen=True):
    """A file of `answers`, or of the `events` that each person saw."""

    id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    name: Annotated[str, Meta(pattern=r"\A(?!\.\.?\Z)[^/\\:\x00]+\Z", max_length=255)]
    size: Annotated[int, Meta(ge=0)]
    holds: Literal["answers", "events"]


class Data(_Part):
    """The uploads and how to read them. `guessed` has the table and key of each entry that is still our guess."""

    files: list[Upload] = []
    sheets: list[str] = []
    mapping: dict[str, dict[str, Any]] = {}
    guessed: list[tuple[str, str]] = []
    filters: list[str] = []  # columns whose values are listed, to untick
    covariate: str = ""
    same_people: Literal["", "same", "different"] = ""
    reference: str = ""
    is_scale_confirmed: bool = False

    def rename_condition(self, old: str, new: str) -> None:
        """A code goes on meaning its condition, and not whichever is given the old name next."""
        codes = self.mapping.get("conditions", {})
        codes |= {code: new for code, meaning in codes.items() if meaning == old}
        for entry in self.mapping.get("questions", {}).values():
            if isinstance(entry, dict) and entry.get("condition") == old:
                entry["condition"] = new


def to_link(work: Work) -> str:
    if not work.task:
        return ""
    if len(content := msgspec.json.encode(work)) > _MAX_WORK:
        raise BlicketError("this study is too large for the page. Split it into smaller ones.")
    return base64.urlsafe_b64encode(zlib.compress(content)).decode().rstrip("=")


def from_link(link: str) -> Work:
    if not link:
        return Work()
    try:
        unpacker = zlib.decompressobj()
        content = unpacker.decompress(base64.urlsafe_b64decode(f"{link}=="), _MAX_WORK + 1)
        if not unpacker.eof:
            raise ValueError("the checksum is missing")
        return msgspec.json.decode(content, type=Work)
    except ValueError, zlib.error, msgspec.DecodeError, RecursionError:
        raise BlicketError(
            "this link is cut short or damaged. Ask for the whole of it, or start afresh."
        ) from None
