"""What each kind of job is asked to do."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import blicket
from blicket.errors import BlicketError
from blicket.present.page import comparisons, drafts, reading
from blicket.present.page.actions import Page, action
from blicket.present.page.drafts import read_number, read_whole
from blicket.present.page.jobs import Order
from blicket.present.page.tasks import TASKS
from blicket.present.page.work import Work
from blicket.study import Contrast


def ticked(work: Work, choices: Mapping[str, bool]) -> dict[str, str]:
    """The chosen accounts with their labels. The live learners are chosen until they are unticked."""
    task = TASKS[work.task]
    return {name: label for name, label in task.accounts.items() if choices.get(name, name in task.learners)}


def planned_contrast(work: Work, study: blicket.Study) -> Contrast | None:
    """The one that the sample size is for."""
    chosen = (each for each in study.contrasts if each.name == work.settings.plan.comparison)
    return next(chosen, next(iter(study.contrasts), None))


def is_binary(contrast: Contrast, study: blicket.Study) -> bool:
    return study.answer_type(contrast.items(study)[0].question).is_binary


def predictions(page: Page) -> Order:
    settings = page.work.settings
    if not (accounts := ticked(page.work, settings.accounts)):
        raise BlicketError("tick at least one account.")
    labels = {
        name: label + (" (sliders moved)" if name in settings.sliders else "")
        for name, label in accounts.items()
    }
    return {
        "study": drafts.study_keys(page.work, planned=False),
        "accounts": labels,
        "sliders": settings.sliders,
    }


def sample_size(page: Page) -> Order:
    plan, keys = page.work.settings.plan, drafts.study_keys(page.work)
    options: dict[str, Any] = {
        "participants": [read_whole("Sizes to try", size) for size in drafts.listed(plan.sizes) or [""]],
        "target": read_number("Power wanted", plan.target),
        "replicates": read_whole("Simulated studies", plan.replicates),
    }
    if plan.aim == "accounts":
        if len(accounts := ticked(page.work, plan.accounts)) < 2:
            raise BlicketError("tick at least two accounts to tell apart.")
        return {"study": keys, "options": options | {"models": list(accounts)}, "accounts": accounts}
    study = blicket.load_study(keys)
    if (contrast := planned_contrast(page.work, study)) is None:
        raise BlicketError("add a comparison first.")
    means = comparisons.expected_means(contrast)
    options |= {
        "contrast": contrast.name,
        "expected": [read_number(mean, plan.expected.get(mean, "")) for mean in means],
        "sd": None
        if is_binary(contrast, study)
        else read_number("Standard deviation of one answer", plan.sd),
        "level": read_number("Significance level", plan.level),
        "person_sd": read_number("How much people differ", plan.person_sd),
        "workers": 1,  # starting more would take longer than the work
    }
    return {"study": keys, "options": options, "accounts": {}}


class Words(NamedTuple):
    """A text that participants are told, by its table and key in a wording file."""

    key: str
    label: str
    usual: str
    is_long: bool = False


def wordings(study: blicket.Study) -> Iterator[Words]:
    if study.task.name == "causal":
        yield Words("names.blicket", "A blicket is called a", "blicket")
        yield Words("names.blickets", "Several are called", "blickets")
        yield Words("names.machine", "The machine is called a", "machine")
    elif study.task.name != "contingency":
        yield Words("names.property", "With the property, toys", "light up")
    yield Words("pages.consent", "Consent", "A general text. Put your approved one here.", True)
    yield Words(
        "pages.instructions", "Instructions", "A general text. An empty line starts a new page.", True
    )
    for key, line in study.task.script.items():
        yield Words(f"steps.{key}", f"In place of “{line}”", "")
    for each in dict.fromkeys(item.question.type for item in study.items):
        about = " Write {objects} for what is asked about." if "{}" in each.prompt else ""
        yield Words(f"questions.{each.name}", f"How to ask “{each.prompt.format('…')}”", about.strip())
    yield Words("pages.thanks", "Thanks", "Thank you for taking part!")


def materials(page: Page) -> Order:
    settings, keys = page.work.settings, drafts.study_keys(page.work)
    own, wording = settings.materials, dict[str, dict[str, Any]]()
    for words in wordings(blicket.load_study(keys)):
        if text := own.words.get(words.key, "").strip():
            table, key = words.key.split(".")
            pages = [part.strip() for part in text.split("\n\n") if part.strip()]
            wording.setdefault(table, {})[key] = pages if key == "instructions" else text
    options = {
        "participants": read_whole("Participants in all", own.participants)
        if own.participants.strip()
        else None,
        "seed": read_whole("Shuffle number", own.seed),
        "save": own.save,
        "datapipe_id": own.datapipe_id.strip() if own.save == "datapipe" else None,
        "wording": wording,
    }
    return {"study": keys, "options": options, "sliders": settings.sliders}


def report(page: Page) -> Order:
    keys, data = drafts.study_keys(page.work), page.data
    if not data.files and drafts.is_as_published(page.work):
        return {"study": keys, "published": page.work.example, "reading": {"source": None}, "reference": None}
    found = reading.read(page)
    if found is None or found.problem:
        raise BlicketError("the report needs answers that can be read. Go to the step “Answers”.")
    if data.guessed:
        raise BlicketError("some choices are still our guesses. Check them at the step “Answers”.")
    return {
        "study": keys,
        "reading": reading.reading_options(page, blicket.load_study(keys)),
        "reference": data.reference if data.reference in found.people else None,
        "uploads": [upload.id for upload in data.files],
    }


ORDERS: dict[str, Callable[[Page], Order]] = {
    order.__name__: order for order in (predictions, sample_size, materials, report)
}


@action
def start_job(page: Page, kind: str) -> None:
    order = ORDERS[kind](page)
    blicket.load_study(order["study"])  # a mistake is refused at once, and not by the worker
    page.visit.start(kind, order)


@action
def cancel_job(page: Page, kind: str) -> None:
    page.visit.discard(kind)
    page.notice = "Cancelled."
