"""What the page offers for each task: its fields, its learners and their sliders, and its rival accounts."""

from collections.abc import Mapping
from functools import cache
from typing import Literal, NamedTuple

import blicket
from blicket.present.model_names import Description, describe

_PEOPLE = {"children": "Child", "adults": "Adult", "infants": "Infant"}  # the learners that stand for someone


class Field(NamedTuple):
    """A key of a study file, as a control. One that is not `always` shown is in view while it is set."""

    key: str
    label: str
    kind: Literal["text", "whole", "number", "flag", "choice", "labels", "pool", "sets", "numbers"] = "text"
    default: str | bool = ""
    hint: str = ""
    options: Mapping[str, str] = {}
    always: bool = False


class PageTask(NamedTuple):
    """`events` is a phase's key for what is shown. `learners` are drawn live, each with its sliders' labels."""

    title: str
    summary: str
    events: str
    fields: tuple[Field, ...]
    phase_fields: tuple[Field, ...]
    learners: Mapping[str, Mapping[str, str]]
    models: tuple[str, ...]
    kinds: Mapping[str, int] = {}  # in a new box
    scale: tuple[int, int] | None = None  # of a new study

    @property
    def accounts(self) -> dict[str, str]:
        """The `models` with their labels."""
        return {name: _PEOPLE.get(name) or _description(name).title for name in self.models}

    def claim(self, name: str) -> str:
        return _description(name).claim


@cache
def _description(name: str) -> Description:
    return describe(blicket.load_model(name))


_SOURCE = Field("source", "Paper or experiment")
_COUNT = Field("ask_count", "Count the tries with")
_MACHINE_PHASE = (
    Field("events", "Events", hint="such as A- B- AB+", always=True),
    Field("ask", "Ask: is it a blicket?", always=True),
    Field("blickets", "Blickets sorted in view", "whole", "1"),
    Field("non_blickets", "Non-blickets sorted in view", "whole", "1"),
    Field("repeat", "Times shown, with fresh objects", "whole", "2"),
    Field("same_objects", "Same objects as the phase before", "flag", True),
    Field("told", "Told to be a blicket (+) or not (-)", "labels", hint="such as A+ B-"),
    Field("objects", "Names of the objects", hint="such as red blue"),
    Field("ask_activates", "Ask: will this set activate it?", hint="such as AB C"),
    Field("ask_make_go", "Ask: which would make it go?", "pool", hint="among all"),
    Field("ask_stop", "Ask: which would you take off?", "pool", hint="among all"),
    Field("ask_rule", "Ask: how many does it need?", "flag", True),
    _COUNT,
    Field("weight", "How much it counts, from 0 to 1", "number", "1"),
    Field("context", "Name of the machine"),
)
_CUES = {
    "": "Nothing shows how",
    "random": "Plainly at random",
    "selective": "Plainly picked for the property",
}
_BOX = (
    Field("sampling", "How they are drawn", "choice", options=_CUES, always=True),
    Field("replacement", "Each draw is put back", "flag", True, always=True),
    Field("extensions", "Sets that might have the property", "sets", hint="such as blue; blue yellow"),
    Field("priors", "A weight for each of those sets", "numbers", hint="such as 2 1"),
    _SOURCE,
)
_BOX_PHASE = (
    Field("sample", "Draws", always=True),
    Field("ask", "Ask: does it have it?", always=True),
    _COUNT,
)
_DIRECTIONS = {
    "either": "Cause or prevent it",
    "generative": "Only cause it",
    "preventive": "Only prevent it",
}
_CONTINGENCY = (
    Field("with_cause", "Effects with the cause", default="0/0", hint="such as 6/8", always=True),
    Field("without_cause", "Effects without it", default="0/0", hint="such as 2/8", always=True),
    Field("direction", "People are told it may", "choice", "either", options=_DIRECTIONS, always=True),
    Field("ask_strength", "Ask: how strong is it?", "flag", True, always=True),
    Field("ask_link", "Ask: is there a link?", "flag", False, always=True),
    _SOURCE,
)

_PRIOR = {
    "gain_mean": "Gain (reliability): mean",
    "gain_var": "Gain: variance",
    "bias_mean": "Bias (blickets needed): mean",
    "bias_var": "Bias: variance",
    "rate_mean": "Share of blickets: mean",
    "rate_size": "Share of blickets: confidence",
    "temperature": "Temperature (flatter beliefs)",
}
_NOISE = {"noise": "Chance that a ball misbehaves"}
_GRADED = {
    "size_slope": "Leaning to wide ranges",
    "fall_off": "Reach beyond the range",
    "evidence_weight": "What one draw counts",
    "random_alpha": "Share who take random draws as picked",
    "selective_alpha": "Share who take picked draws as picked",
}
_TABLE = {"link_odds": "Prior odds of a link", "evidence_weight": "What one trial counts"}

TASKS = {
    "causal": PageTask(
        "Blicket machine",
        "Objects go on a machine. Which are blickets, and how many does it need?",
        "events",
        (_SOURCE,),
        _MACHINE_PHASE,
        {"children": _PRIOR, "adults": _PRIOR},
        ("children", "adults", "no_transfer", "noisy_or", "threshold", "activation_rate", "rescorla_wagner"),
    ),
    "sampling": PageTask(
        "Box of balls",
        "Balls come out of a box, and some squeak. Which others will?",
        "sample",
        _BOX,
        _BOX_PHASE,
        {"infants": {"alpha": "Prior chance that draws are picked"} | _NOISE, "random_only": _NOISE},
        ("infants", "random_only", "selective_only", "fresh_choice"),
        {"blue": 4, "yellow": 12},
    ),
    "ordered": PageTask(
        "Ordered kinds",
        "Small ones have a property. How far along the line does it extend?",
        "sample",
        _BOX,
        _BOX_PHASE,
        {"graded": _GRADED, "strong_sampling": {"size_slope": _GRADED["size_slope"]}},
        ("graded", "strong_sampling", "weak_sampling"),
        dict.fromkeys(("tiny", "small", "medium", "large", "huge"), 1),
        (0, 10),
    ),
    "contingency": PageTask(
        "Contingency",
        "Trials with and without a cause. Is there a link, and how strong?",
        "",
        _CONTINGENCY,
        (),
        {"causal_support": _TABLE, "sparse_strong": _TABLE | {"alpha": "Leaning to few, strong causes"}},
        (
            "causal_support",
            "sparse_strong",
            "weighted_support",
            "delta_p",
            "causal_power",
            "rescorla_wagner_contingency",
        ),
        scale=(-100, 100),
    ),
}

EXAMPLES = {
    "lucas2014": "Lucas et al. (2014): children and adults",
    "lucas2014_interventions": "Lucas et al. (2014): making it go",
    "lucas_griffiths2010": "Lucas & Griffiths (2010): adults’ ratings",
    "gweon2010": "Gweon et al. (2010): infants",
    "lewis2018": "Lewis & Frank (2018): word meanings",
    "hayes2019": "Hayes et al. (2019): sampling frames",
    "contingency": "Contingency judgments in twelve papers",
}


def learner(name: str, sliders: Mapping[str, Mapping[str, float]]) -> blicket.Model:
    """A named model as its sliders stand. Once one has moved, it no longer goes by the published name."""
    model = blicket.load_model(name)
    return model.set(**moved).named(f"{name}_adjusted") if (moved := sliders.get(name)) else model
