"""One request's reply: the action is carried out, and the screen is drawn for the state that it leaves."""

import logging
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

import blicket
from blicket.errors import BlicketError
from blicket.present.page import beliefs, comparisons, drafts, orders, reading, tasks
from blicket.present.page import data_actions as data_actions  # importing these two registers their actions
from blicket.present.page import study_actions as study_actions
from blicket.present.page.actions import ACTIONS, Page
from blicket.present.page.jobs import Status, is_full_disk
from blicket.present.page.messages import NO_ROOM, plain
from blicket.present.page.visits import Visit
from blicket.present.page.work import MAX_FILES, MAX_MEGABYTES, Data, Work, from_link, to_link

_TEMPLATES = Environment(
    loader=PackageLoader("blicket.present.page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    extensions=["jinja2.ext.do"],
)
_TEMPLATES.filters["merged"] = operator.or_
_OUR_FAULT = "Something went wrong in blicket itself. The window in which it runs has the details."
_LOG = logging.getLogger(__name__)

type Context = dict[str, Any]


class Request(msgspec.Struct):
    """After a reload the browser has no `data`, and the visit's own is used. An `action` is a name and arguments."""

    link: str = ""
    data: Data | None = None
    step: str = "study"
    action: list[Any] = []


class Reply(msgspec.Struct):
    """The browser sends the `missing` uploads, and asks again if a job is `running` or the screen `unfinished`."""

    visit: str
    link: str
    data: Data
    step: str
    html: str
    notice: str
    refused: bool
    download: tuple[str, str] | None
    missing: list[str]
    running: bool
    unfinished: bool


class Outcome(NamedTuple):
    """A job as its step shows it. One that `is_stale` was made from other entries, and shows no result."""

    status: Status
    is_stale: bool
    address: str


def respond(request: Request, visit: Visit) -> Reply:
    data = msgspec.json.encode(visit.data if request.data is None else request.data)

    def unchanged(work: Work) -> Page:
        own = msgspec.json.decode(data, type=Data)
        return Page(work, own, visit, request.step, has_acted=bool(request.action))

    try:
        page, refusal = unchanged(from_link(request.link)), ""
    except BlicketError as error:
        page, refusal = unchanged(Work()), plain(error)
    if request.action and not refusal and (refusal := _act(page, *request.action)):
        page = unchanged(from_link(request.link))
    visit.keep_only(page.data)
    running = {
        kind: (job, status) for kind, job in visit.jobs.items() if (status := job.status()).state == "running"
    }
    html = _TEMPLATES.get_template("running.html").render(running=running) + _draw(page)
    link, notice = to_link(page.work), refusal or page.notice
    return Reply(
        visit.token,
        link,
        page.data,
        page.step,
        html,
        notice,
        bool(refusal),
        page.download,
        visit.missing(),
        bool(running),
        page.is_unfinished,
    )


def _act(page: Page, name: str, *arguments: Any) -> str:
    """Carry out an action. Returns why it was refused, if it was."""
    try:
        page.visit.data = page.data
        ACTIONS[name](page, *arguments)
        from_link(to_link(page.work))  # what could not be read back must not replace the link
    except BlicketError as error:
        return plain(error)
    except Exception as error:
        if is_full_disk(error):
            return NO_ROOM
        _LOG.exception("The action %s failed.", name)
        return _OUR_FAULT
    return ""


def _draw(page: Page) -> str:
    if not page.work.task:
        return _TEMPLATES.get_template("start.html").render(tasks=tasks.TASKS, examples=tasks.EXAMPLES)
    page.step = page.step if page.step in _STEPS else "study"
    common = {
        "work": page.work,
        "data": page.data,
        "task": tasks.TASKS[page.work.task],
        "colours": beliefs.learner_colours(page.work),
    }
    try:
        return _TEMPLATES.get_template(f"{page.step}.html").render(common | _STEPS[page.step](page))
    except BlicketError as error:
        problem = plain(error)
    except Exception:
        _LOG.exception("The step %s could not be drawn.", page.step)
        problem = _OUR_FAULT
    return _TEMPLATES.get_template("blocked.html").render(common, problem=problem)


def _attempt[T](work: Callable[[], T]) -> tuple[T | None, str]:
    """A value, or else the reason for there being none."""
    try:
        return work(), ""
    except BlicketError as error:
        return None, plain(error)


def _whole_study(work: Work) -> Context:
    """A mistake in a comparison is shown beside it, and one in the conditions blocks the step."""
    unplanned = blicket.load_study(drafts.study_keys(work, planned=False))
    study, problem = _attempt(lambda: blicket.load_study(drafts.study_keys(work)))
    return {
        "study": study or unplanned,
        "comparison_problem": problem,
        "questions": comparisons.question_names(unplanned),
        "described": {each.name: comparisons.describe(each) for each in study.contrasts} if study else {},
    }


def _job(page: Page, kind: str) -> Context:
    order, unready = _attempt(lambda: orders.ORDERS[kind](page))
    outcome = None
    if job := page.visit.jobs.get(kind):
        address = f"visits/{page.visit.token}/results/{kind}/{job.folder.name}/"
        # As text, since the order of conditions and of kinds matters, and dictionaries are equal without it.
        outcome = Outcome(job.status(), msgspec.json.encode(order) != msgspec.json.encode(job.order), address)
    return {"kind": kind, "unready": unready, "outcome": outcome, "our_fault": _OUR_FAULT}


def _sliders(work: Work, name: str) -> list[Context]:
    model, moved, sliders = blicket.load_model(name), work.settings.sliders.get(name, {}), []
    labels = tasks.TASKS[work.task].learners[name]
    for key, label in labels.items():
        stops, value = beliefs.stops(model[key]), moved.get(key, model[key].value)
        position = min(range(len(stops)), key=lambda index: abs(stops[index] - value))
        sliders.append({"key": key, "label": label, "value": value, "at": position, "last": len(stops) - 1})
    return sliders


def _study(page: Page) -> Context:
    work, found, shelf = page.work, None, list(beliefs.LETTERS)
    condition, problem = _attempt(lambda: beliefs.in_view(work))
    if condition:
        found, problem = _attempt(
            lambda: beliefs.beliefs_in_view(work, condition, may_rank=not page.has_acted)
        )
        page.is_unfinished = found is not None and None in found.tests.values()
        shelf = beliefs.shelf(condition)
    return {
        "condition": condition,
        "beliefs": found,
        "problem": problem,
        "asks_nothing": drafts.asks_nothing(work),
        "shelf": shelf,
        "cells": beliefs.table_of(condition) if condition and work.task == "contingency" else None,
        "sliders": {name: _sliders(work, name) for name in tasks.TASKS[work.task].learners},
        "ball_colours": beliefs.BALL_COLOURS,
        "max_suggested": beliefs.MAX_SUGGESTED,
    }


def _predictions(page: Page) -> Context:
    ticked = orders.ticked(page.work, page.work.settings.accounts)
    context = _whole_study(page.work) | _job(page, "predictions")
    return context | {"ticked": ticked, "kinds_asked": comparisons.kinds_asked(context["study"])}


def _sample_size(page: Page) -> Context:
    context = _whole_study(page.work) | _job(page, "sample_size")
    contrast = orders.planned_contrast(page.work, context["study"])
    return context | {
        "ticked": orders.ticked(page.work, page.work.settings.plan.accounts),
        "contrast": contrast,
        "means": comparisons.expected_means(contrast) if contrast else [],
        "is_binary": contrast and orders.is_binary(contrast, context["study"]),
    }


def _materials(page: Page) -> Context:
    context = _whole_study(page.work) | _job(page, "materials")
    return context | {"wordings": list(orders.wordings(context["study"]))}


def _answers(page: Page) -> Context:
    study = blicket.load_study(drafts.study_keys(page.work))
    return {
        "study": study,
        "reading": reading.read(page),
        "question_options": reading.question_options(study),
        "meanings": reading.meanings(study),
        "is_published": drafts.is_as_published(page.work),
        "limits": (MAX_FILES, MAX_MEGABYTES),
    }


def _report(page: Page) -> Context:
    context, found, is_published = _whole_study(page.work) | _job(page, "report"), None, False
    with suppress(BlicketError):  # the comparison at fault is marked
        found, is_published = reading.read(page), drafts.is_as_published(page.work)
    return context | {"reading": found, "is_published": is_published}


_STEPS: dict[str, Callable[[Page], Context]] = {
    step.__name__.removeprefix("_"): step
    for step in (_study, _predictions, _sample_size, _materials, _answers, _report)
}
