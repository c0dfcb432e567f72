"""Controls and drawing that the tabs share."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from shiny import Inputs, Outputs, reactive, render, ui

import blicket
from blicket.study.files import study_text

_TEMPLATES = Environment(
    loader=PackageLoader("blicket.present.page", "."), autoescape=True, undefined=StrictUndefined
)
_ROUND = [
    float(f"{digits}e{power}") for power in range(-3, 4) for digits in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
]


class Setting(NamedTuple):
    """A named model, and where its sliders stand. Results are cached by it."""

    name: str
    values: tuple[tuple[str, float], ...]

    def load_model(self) -> blicket.Model:
        return blicket.load_model(self.name).set(**dict(self.values))


def view(name: str, **values: Any) -> ui.HTML:
    """One of the macros in views.html, which escapes all text."""
    return ui.HTML(str(getattr(_TEMPLATES.get_template("views.html").module, name)(**values)))


def slider(key: str, label: str, value: float, stops: list[float]) -> ui.HTML:
    """The browser's own slider, which unlike Shiny's reports without delay. It steps through `stops`."""
    stops = sorted({*stops, value})
    return view("slider", key=key, label=label, stops=json.dumps(stops), at=stops.index(value), n=len(stops))


def sliders(name: str, labels: Mapping[str, str]) -> ui.Tag:
    """A slider for each of these parameters of a named model, across its range."""
    model, controls = blicket.load_model(name), []
    for key, label in labels.items():
        parameter = model[key]
        stops = _ROUND if parameter.scale == "log" else [step / 20 for step in range(21)]
        low, high = (0, 1) if parameter.allowed == "[0, 1]" else (parameter.low, parameter.high)
        stops = [stop for stop in stops if low <= stop <= high]
        controls.append(slider(f"{name}_{key}", label, parameter.value, stops))
    return ui.tags.form(
        *controls, ui.tags.button("Reset", type="reset", class_="btn btn-outline-dark btn-sm")
    )


def setting(input: Inputs, name: str, labels: Mapping[str, str]) -> Setting:
    """Where a model's sliders stand."""
    return Setting(name, tuple((key, float(input[f"{name}_{key}"]())) for key in labels))


def button(label: str, **data: str) -> ui.Tag:
    """A button that page.js acts on in the browser, which saves a trip to the server."""
    attributes: ui.TagAttrs = {f"data-{key}": value for key, value in data.items()}
    return ui.tags.button(label, attributes, type="button", class_="btn btn-outline-dark btn-sm")


def layout(name: str, controls: list[ui.TagChild], settings: list[ui.TagChild]) -> ui.Tag:
    """Controls beside the beliefs that `serve` draws."""
    saving = [
        ui.input_text(f"{name}_title", "Title of the study", width="100%"),
        ui.panel_conditional(
            f"output.{name}_problem === ''",
            ui.download_button(f"{name}_file", "Download study file", class_="btn-outline-dark btn-sm"),
        ),
    ]
    problem = ui.div(ui.output_text(f"{name}_problem"), role="status", class_="problem")
    return ui.div(
        ui.div(
            ui.div(*controls, class_="controls"),
            ui.div(*settings, ui.div(*saving, class_="saving"), class_="controls settings"),
            class_="side",
        ),
        ui.div(problem, ui.output_ui(f"{name}_beliefs"), class_="beliefs"),
        class_="tab",
    )


def serve(
    name: str, study: Callable[[], blicket.Study], draw: Callable[[], ui.HTML], output: Outputs
) -> None:
    """Keep a tab's beliefs, its message and its study file up to date."""

    @reactive.calc
    def attempt() -> tuple[ui.HTML | None, str]:
        try:
            return draw(), ""
        except blicket.BlicketError as error:
            return None, str(error)

    @output(id=f"{name}_problem", suspend_when_hidden=False)
    @render.text
    def _problem() -> str:
        return attempt()[1]

    @output(id=f"{name}_beliefs", suspend_when_hidden=False)
    @render.ui
    def _beliefs() -> ui.HTML | None:
        return attempt()[0]

    @output(id=f"{name}_file", suspend_when_hidden=False)
    @render.download_button(filename=f"{name}.toml", media_type="application/toml")
    def _file() -> Iterator[str]:
        yield study_text(study())
