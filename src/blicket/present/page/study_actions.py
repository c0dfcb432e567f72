"""The actions that build, open and save a study."""

import re
from contextlib import suppress
from copy import deepcopy
from typing import Any

import msgspec
import tomli_w

import blicket
from blicket.errors import BlicketError
from blicket.present.page import beliefs, comparisons, drafts
from blicket.present.page.actions import Page, action, content_of, unused_name
from blicket.present.page.tasks import EXAMPLES, TASKS
from blicket.present.page.work import Comparison, Data, Kind, Settings, Side, Work
from blicket.text import fold

_SETTINGS = "# Sliders and other settings, which only the page reads: "


def _begin(page: Page, work: Work) -> None:
    page.work, page.data, page.step = work, Data(), "study"
    if work.task:  # while none is open, Undo may bring back the last study with its results
        page.visit.discard_jobs()


@action
def close_study(page: Page) -> None:
    _begin(page, Work())
    page.notice = "The study was put away. Undo brings it back."


@action
def start_study(page: Page, name: Any) -> None:
    task = TASKS[name]
    _begin(page, Work(name, conditions=[drafts.empty_draft(task, "condition 1")]))
    if task.scale:
        page.work.rated, page.work.low, page.work.high = True, *map(str, task.scale)


@action
def open_example(page: Page, name: str) -> None:
    if name in EXAMPLES:
        _begin(page, drafts.work_from(blicket.load_study(name)))
        page.work.example = name


@action
def open_study(page: Page, file: dict[str, str]) -> None:
    (path := page.visit.folder / "opened").write_bytes(content := content_of(file))
    try:
        work = drafts.work_from(blicket.load_study(path))
    except BlicketError as error:
        raise BlicketError(str(error).replace(str(path), file["name"])) from None
    finally:
        path.unlink()
    _begin(page, work)
    if saved := re.search(b"^" + _SETTINGS.encode() + b"(.*)", content, re.MULTILINE):
        try:
            work.settings = msgspec.json.decode(saved[1], type=Settings)
        except msgspec.DecodeError:
            page.notice = "The study is open, but its sliders and other settings could not be read."


@action
def save_study(page: Page) -> None:
    study = blicket.load_study(drafts.study_keys(page.work))
    text = tomli_w.dumps(blicket.study_keys(study))
    page.notice = "The study is in your downloads."
    if page.work.settings != Settings():
        settings = msgspec.json.encode(page.work.settings).decode().replace("\x7f", r"\u007f")
        text += f"\n{_SETTINGS}{settings}\n"
        page.notice += " The file keeps your sliders and other settings, for when you open it on this page."
    page.download = f"{'-'.join(re.findall(r'\w+', study.title))[:60] or 'study'}.toml", text


def _check_name(what: str, name: str, others: list[str]) -> str:
    if not (name := name.strip()) or fold(name) in map(fold, others):
        raise BlicketError(f"each {what} needs a name of its own, so the old one was kept.")
    return name


@action
def show(page: Page, condition: int | str, phase: int | None = None) -> None:
    page.work.show(int(condition), phase)


@action
def add_condition(page: Page, as_copy: bool) -> None:
    work = page.work
    name = unused_name("condition ", [fold(draft.name) for draft in work.conditions])
    work.conditions.append(deepcopy(work.draft) if as_copy else drafts.empty_draft(TASKS[work.task], name))
    work.conditions[-1].name = name
    work.show(len(work.conditions) - 1)


@action
def rename_condition(page: Page, index: int, name: str) -> None:
    work, old = page.work, page.work.conditions[index].name
    name = _check_name("condition", name, [draft.name for draft in work.conditions if draft.name != old])
    work.conditions[index].name = name
    if isinstance(work.within, list):
        work.within = [[name if each == old else each for each in shared] for shared in work.within]
    for comparison in work.comparisons:
        comparisons.rename_condition(comparison, old, name)
    page.data.rename_condition(old, name)


@action
def remove_condition(page: Page) -> None:
    work = page.work
    if len(work.conditions) > 1:
        gone = work.conditions.pop(work.current).name
        if isinstance(work.within, list):
            rest = ([name for name in shared if name != gone] for shared in work.within)
            work.within = [shared for shared in rest if len(shared) > 1] or False
        work.placed = []
        work.show(max(work.current - 1, 0))


@action
def clear(page: Page) -> None:
    """Everything that the beliefs in view depend on."""
    work = page.work
    work.conditions[work.current] = drafts.empty_draft(TASKS[work.task], work.draft.name)
    work.phase, work.placed, work.settings.sliders, work.settings.about = 0, [], {}, "both"
    page.notice = "This condition and the sliders were cleared. Undo brings them back."


@action
def set_design(page: Page, design: str) -> None:
    if design != "mixed":
        page.work.within = design == "within"


@action
def set_rated(page: Page, answers: str) -> None:
    page.work.rated = answers == "ratings"


@action
def add_phase(page: Page) -> None:
    page.work.draft.phases.append({})
    page.work.show(page.work.current)


@action
def remove_phase(page: Page, phase: int) -> None:
    if len(page.work.draft.phases) > 1:
        del page.work.draft.phases[phase]
        page.work.placed = []
        page.work.show(page.work.current)


def _typed(work: Work, condition: int, phase: int | None) -> dict[str, Any]:
    """The fields of a phase, which comes into view, or with no phase those of the condition."""
    if phase is None:
        return work.conditions[condition].fields
    work.show(condition, phase)
    return work.draft.phases[phase]


@action
def set_field(page: Page, condition: int, phase: int | None, key: str, value: str | bool) -> None:
    _typed(page.work, condition, phase)[key] = value


@action
def add_field(page: Page, condition: int, phase: int | None, key: str) -> None:
    task = TASKS[page.work.task]
    for field in task.fields if phase is None else task.phase_fields:
        if field.key == key:
            set_field(page, condition, phase, key, field.default)


@action
def remove_field(page: Page, condition: int, phase: int | None, key: str) -> None:
    _typed(page.work, condition, phase).pop(key, None)


@action
def place(page: Page, name: str) -> None:
    placed = page.work.placed
    page.work.placed = [each for each in placed if each != name] if name in placed else [*placed, name]


@action
def add_event(page: Page, event: str) -> None:
    phase, key = page.work.draft.phases[page.work.phase], TASKS[page.work.task].events
    phase[key] = f"{phase.get(key, '')} {event}".strip()


@action
def run_machine(page: Page, sign: str) -> None:
    work = page.work
    condition = beliefs.in_view(work)
    if placed := [name for name in beliefs.shelf(condition) if name in work.placed]:
        add_event(page, ("&" if condition.phases[-1].names else "").join(placed) + sign)
        work.placed = []
    else:
        page.notice = "Put an object on the machine first."


@action
def add_trial(page: Page, cell: int) -> None:
    """One more trial in a cell of the table, counting along its rows."""
    cells = beliefs.table_of(beliefs.in_view(page.work))
    cells[cell] += 1
    a, b, c, d = cells
    page.work.draft.fields |= {"with_cause": f"{a}/{a + b}", "without_cause": f"{c}/{c + d}"}


@action
def add_kind(page: Page) -> None:
    kinds = page.work.draft.kinds
    taken = [fold(kind.name) for kind in kinds]
    colours = [
        colour for colour in beliefs.BALL_COLOURS if colour not in taken and page.work.task == "sampling"
    ]
    kinds.append(Kind(colours[0] if colours else unused_name("kind", taken)))


@action
def rename_kind(page: Page, condition: int, index: int, name: str) -> None:
    draft = page.work.conditions[condition]
    old = draft.kinds[index].name
    name = _check_name(
        "kind", "_".join(name.split()), [kind.name for kind in draft.kinds if kind.name != old]
    )
    # Refuses a name that no draw could have.
    blicket.load_study({"conditions": {draft.name: {"box": {name: 1}}}})
    draft.kinds[index].name = name
    mention = re.compile(rf"(?<![^\s,;&]){re.escape(old)}(?=[+-]?(?:[\s,;&]|$))", re.IGNORECASE)
    for typed in (draft.fields, *draft.phases):
        for key in typed.keys() & {"sample", "ask", "ask_count", "extensions"}:
            typed[key] = mention.sub(lambda _: name, str(typed[key]))


@action
def remove_kind(page: Page, index: int) -> None:
    if len(page.work.draft.kinds) > 1:
        del page.work.draft.kinds[index]


@action
def slide(page: Page, name: str, key: str, position: str) -> None:
    parameter, sliders = blicket.load_model(name)[key], page.work.settings.sliders
    sliders.setdefault(name, {})[key] = beliefs.stops(parameter)[int(position)]
    if sliders[name][key] == parameter.value:
        del sliders[name][key]
    if not sliders[name]:
        del sliders[name]


@action
def reset_sliders(page: Page, name: str) -> None:
    page.work.settings.sliders.pop(name, None)


@action
def add_comparison(page: Page) -> None:
    """It begins as the first question in the first two conditions, or against chance if there is one."""
    work = page.work
    name = unused_name("comparison ", [fold(each.name) for each in work.comparisons])
    question = ""
    with suppress(BlicketError):
        question = comparisons.question_names(blicket.load_study(drafts.study_keys(work, planned=False)))[0]
    first, *others = (Side(draft.name, question) for draft in work.conditions)
    work.comparisons.append(
        Comparison(name, first, others[0]) if others else Comparison(name, first, against="chance")
    )


@action
def rename_comparison(page: Page, index: int, name: str) -> None:
    own, plan = page.work.comparisons[index], page.work.settings.plan
    name = _check_name("comparison", name, [each.name for each in page.work.comparisons if each is not own])
    if plan.comparison == own.name:
        plan.comparison = name
    own.name = name


@action
def remove_comparison(page: Page, index: int) -> None:
    del page.work.comparisons[index]
