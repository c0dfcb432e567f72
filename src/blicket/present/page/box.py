"""The box tab: how far a property is thought to extend, draw by draw."""

from collections.abc import Callable

from shiny import Inputs, Outputs, ui

import blicket
from blicket.present.page import parts

MAX_DRAWS = 100
_KINDS = {"blue": 4, "yellow": 12, "green": 0}
_SLIDERS = {
    "alpha": "Alpha: prior chance of selective draws",
    "noise": "Noise: chance that a ball misbehaves",
}
_CUES = {"": "Nothing shows how", "random": "Plainly at random", "selective": "Plainly among the squeakers"}
_LEARNERS = ["Infant", "Assumes random draws"]


def panel() -> ui.Tag:
    controls: list[ui.TagChild] = [
        *(parts.slider(kind, f"{kind.title()} balls", count, [*range(25)]) for kind, count in _KINDS.items()),
        *(
            ui.div(
                parts.button(f"{kind.title()} squeaks", edit="add", event=f"{kind}+", into="sample"),
                parts.button(f"{kind.title()} is silent", edit="add", event=f"{kind}-", into="sample"),
                class_="buttons",
            )
            for kind in _KINDS
        ),
        ui.input_text("sample", "Balls drawn, such as blue+ yellow-", "blue+ blue+ blue+", width="100%"),
        ui.div(
            parts.button("Undo", edit="undo", into="sample"),
            parts.button("Clear", edit="clear", into="sample"),
            class_="buttons",
        ),
    ]
    cue = ui.input_select("cue", "How the balls are drawn", _CUES, width="100%")
    return parts.layout("box", controls, [cue, parts.sliders("infants", _SLIDERS)])


def server(input: Inputs, output: Outputs) -> Callable[[], blicket.Study]:
    """Draw the tab, and return the study that is built on it."""

    def study(cue: str | None = None) -> blicket.Study:
        counts = {kind: input[kind]() for kind in _KINDS}
        # A kind that is absent stays only where the library should say that it is.
        box = {k: n for k, n in counts.items() if n or k in input.sample().casefold()} or counts
        condition = {"box": box, "sample": input.sample(), "sampling": cue or input.cue() or None}
        return blicket.load_study({"title": input.box_title(), "conditions": {"box": condition}})

    def draw() -> ui.HTML:
        condition = study().conditions[0]
        kinds, draws = condition.objects(0), condition.phases[0].events
        if len(draws) > MAX_DRAWS:
            raise blicket.BlicketError(
                f"the page shows at most {MAX_DRAWS} draws. For more, use blicket predict with --curve."
            )
        model = parts.setting(input, "infants", _SLIDERS).load_model()
        results = [blicket.infer(study(cue), model, curve=True, show="process") for cue in (None, "random")]
        beliefs = [
            {(r["step"], r["question"]): r["belief"] for r in x.tables["predictions"]} for x in results
        ]
        rows = [
            (str(event), [[belief[step, kind] for belief in beliefs] for kind in kinds])
            for step, event in enumerate(["before", *draws])
        ]
        processes = [{r["process"]: r["probability"] for r in x.tables["process"]} for x in results]
        return parts.view(
            "box_beliefs",
            learners=_LEARNERS,
            box=[(kind, input[kind]()) for kind in kinds],
            history={"caption": "Chance of squeaking", "columns": kinds, "rows": rows},
            selective=[process["selective"] for process in processes],
            doubtful=min(kinds, key=lambda kind: abs(beliefs[0][len(draws), kind] - 0.5)),
        )

    parts.serve("box", study, draw, output)
    return study
