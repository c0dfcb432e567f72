"""Models by name. A name is a base model and any parts, joined by plus signs: `children+lapse`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from blicket.errors import BlicketError, nearest
from blicket.models import forms
from blicket.models.causal import Causal
from blicket.models.choices import Test
from blicket.models.extensions import Interference, Selective, Transfer
from blicket.models.learner import Belief, Learner
from blicket.models.mcmc import Mcmc
from blicket.models.model import Model
from blicket.models.one_sample import OneSample
from blicket.models.population import Population
from blicket.models.prepared import items_of
from blicket.models.rivals import ActivationRate, QuestionMeans, RescorlaWagner
from blicket.models.rules import RatioLink
from blicket.models.sampling import Sampling
from blicket.study import Study

PRIOR = ("gain_mean", "gain_var", "bias_mean", "bias_var", "rate_mean", "rate_size")

# As printed in Appendix A of Lucas et al. (2014), which also gives those of Lucas & Griffiths (2010).
PRESETS = {
    "children": (1.2, 1.3, 1.2, 1.9, 0.5, 9),
    "adults": (3, 5, 0.2, 0.05, 0.5, 2),
    "adults2010": (3.34, 3.34**2, 0.23, 0.23**2, 0.5, math.inf),
}

# `blicket fit lucas2014 --model extended` to three figures; a test repeats the fit.
_EXTENDED = (*PRIOR, "sorted_weight", "lapse")
_FITTED = {
    "children": (2.47, 3.07, 0.376, 2.20, 0.567, 1.93, 0, 0.117),
    "adults": (6.68, 3.11, 0.245, 0.0323, 0.761, 0.955, 0.569, 0.177),
}


def _preset(name: str) -> Model:
    model = Model.of(name, Causal(forms.LOGISTIC))
    return model.set(**dict(zip(PRIOR, PRESETS[name], strict=True))).free(*PRIOR)


def _published(name: str) -> Model:
    return replace(_preset(name), published=frozenset(PRIOR))


def _extended(group: str) -> Model:
    return _preset(group).set(**dict(zip(_EXTENDED, _FITTED[group], strict=True))).free(*_EXTENDED)


def _adult_but(name: str) -> Model:
    """Everyone has the adults' prior; other groups differ from them in one parameter."""
    return replace(
        _preset("adults").fix(*PRIOR).free(name),
        inherited=frozenset(PRIOR),
        departures=frozenset([name]),
    )


def _infants(each_draw: bool = False) -> Model:
    return Model.of("infants", Sampling(each_draw), RatioLink())


def _associative(learner: Learner) -> Model:
    return Model.of("", learner).free("decisiveness", "yes_bias")


def _with_learner(model: Model, learner: Learner) -> Model:
    """Swap the learner, and keep the parameters that the two have in common."""
    swapped = Model.of(model.name, learner, model.link).having(*model.parameters)
    kept = swapped.values.keys()
    return replace(
        model,
        learner=learner,
        parameters=swapped.parameters,
        shared=model.shared & kept,
        inherited=model.inherited & kept,
        published=model.published & kept,
    )


def _causal(model: Model) -> Causal:
    if type(model.learner) is not Causal:  # a second change of learner would undo the first
        raise BlicketError('this part must come straight after a hierarchical model, as in "children+…".')
    return model.learner


def _with_form(family: forms.Family, model: Model) -> Model:
    return _with_learner(model, replace(_causal(model), family=family))


def _learning_fixed(model: Model) -> Model:
    return replace(
        model.fix(*(parameter.name for parameter in model.learner.parameters)), inherited=frozenset()
    )


def _population(annealing: bool, model: Model) -> Model:
    model = _with_learner(_learning_fixed(model), Population(_causal(model), annealing))
    if annealing and model["temperature"].value == 1:  # there would be nothing to cool
        model = model.set(temperature=4)
    return model.free("temperature")


def _exploring(belief: Belief | None, model: Model) -> Model:
    model = replace(_learning_fixed(model), rules={**model.rules, "test": partial(Test, belief)})
    return model.set(test_sharpness=5).free("test_sharpness") if belief else model


_BASES: dict[str, Callable[[], Model]] = {
    **{name: partial(_published, name) for name in PRESETS},
    "noisy_or": lambda: Model.of("", Causal(forms.NOISY_OR)),
    "threshold": lambda: Model.of("", Causal(forms.THRESHOLD)),
    "hierarchical": lambda: _preset("children"),
    "no_transfer": lambda: _preset("children").set(memory=0),
    "extended": partial(_extended, "children"),
    "extended_adults": partial(_extended, "adults"),
    "diffuse_prior": lambda: _preset("children"),
    "one_prior": lambda: _preset("children").share(*PRIOR),
    "same_mean": lambda: _preset("children").share("gain_mean", "bias_mean", "rate_mean"),
    "different_mean": lambda: _preset("children").share("gain_var", "bias_var", "rate_size"),
    "tempered_adult": lambda: _adult_but("temperature"),
    "adult_noise": lambda: _adult_but("lapse"),
    "adult_yes_bias": lambda: _adult_but("yes_bias"),
    "population": lambda: _population(False, _preset("adults")),
    "annealing": lambda: _population(True, _preset("adults")),
    "activation_rate": lambda: _associative(ActivationRate()),
    "rescorla_wagner": lambda: _associative(RescorlaWagner()),
    "infants": _infants,
    "joint": _infants,
    "random_only": lambda: _infants().set(alpha=0),
    "selective_only": lambda: _infants().set(alpha=1),
    "fresh_choice": lambda: _infants(each_draw=True),
}

_PARTS: dict[str, Callable[[Model], Model]] = {
    "noisy_or": partial(_with_form, forms.NOISY_OR),
    "threshold": partial(_with_form, forms.THRESHOLD),
    "interference": lambda model: _with_learner(model, Interference(_causal(model).family)),
    "selection": lambda model: _with_learner(model, Selective(_causal(model).family)),
    "transfer": lambda model: _with_learner(model, Transfer(_causal(model).family)),
    "pooled": lambda model: model.share("gain_mean", "gain_var", "rate_mean", "rate_size"),
    "fixed": _learning_fixed,
    "tempered": lambda model: model.free("temperature"),
    "forgetting": lambda model: model.free("memory"),
    "discounting": lambda model: model.free("sorted_weight"),
    "softmax": lambda model: model.free("decisiveness"),
    "lapse": lambda model: model.free("lapse"),
    "yes_bias": lambda model: model.free("yes_bias"),
    "one_sample": lambda model: replace(model, rules={**model.rules, "judgment": OneSample}).having(
        replace(model["decisiveness"], value=1, low=1, high=1, allowed="[1, 1]", free=False)
    ),
    "mcmc": lambda model: _with_learner(_learning_fixed(model), Mcmc(_causal(model))),
    "population": partial(_population, False),
    "annealing": partial(_population, True),
    "random_tests": partial(_exploring, None),
    "positive_tests": partial(_exploring, "sets"),
    "blicket_tests": partial(_exploring, "blickets"),
    "form_tests": partial(_exploring, "form"),
    "informative_tests": partial(_exploring, "both"),
    "test_cost": lambda model: model.free("test_cost"),
}

BASES = (*_BASES, "non_hierarchical")
DEFAULTS = {"causal": "children", "sampling": "infants"}


# Every account tried for `extended`. Each of the two rounds was written down before it was scored, and the
# winner is the one with the best held-out log score.
CANDIDATES = (
    "hierarchical",
    "hierarchical+discounting",
    "hierarchical+forgetting",
    "hierarchical+discounting+forgetting",
    "hierarchical+discounting+softmax",
    "hierarchical+discounting+lapse",
    "hierarchical+selection+discounting",
    "hierarchical+transfer+discounting",
    "same_mean+discounting",
    "same_mean+discounting+softmax",
    "same_mean+selection+discounting",
    "hierarchical+pooled+discounting+yes_bias",
    "hierarchical+pooled+discounting+yes_bias+softmax",
    "hierarchical+selection+pooled+discounting+yes_bias+softmax",
    # The second round, drawn up after seeing where the first failed.
    "hierarchical+interference",
    "hierarchical+interference+lapse",
    "hierarchical+interference+softmax",
    "hierarchical+interference+discounting+lapse",
    "hierarchical+interference+lapse+yes_bias",
    "hierarchical+interference+pooled+lapse",
    "hierarchical+interference+pooled+lapse+yes_bias",
    "different_mean+interference+lapse",
    "same_mean+interference+lapse",
)


def rivals(kind: str) -> list[str]:
    """The accounts that `compare` ranks by default."""
    if kind == "sampling":
        return ["joint", "random_only", "selective_only", "fresh_choice"]
    return [
        *("hierarchical", "no_transfer", "non_hierarchical", "one_prior", "same_mean", "different_mean"),
        *("tempered_adult", "adult_noise", "adult_yes_bias", "activation_rate", "rescorla_wagner"),
    ]


def build(name: str, study: Study | None = None) -> Model:
    """The model of this name. One with a parameter for each question needs the study."""
    base, *parts = (word.strip().casefold().replace("-", "_") for word in name.split("+"))
    if base == "non_hierarchical":
        items = items_of(study) if study else []
        labels = dict.fromkeys(i.question.label for i in items if i.question.kind in QuestionMeans.kinds)
        model = Model.of(base, QuestionMeans(tuple(labels)))
    elif base in _BASES:
        model = _BASES[base]()
    else:
        raise BlicketError(f'there is no model or file "{name}". {nearest(base, BASES)}')
    return with_parts(replace(model, name=base, recipe=base), *parts)


def with_parts(model: Model, *parts: str) -> Model:
    for part in parts:
        if part not in _PARTS:
            raise BlicketError(f'a model has no part "{part}". {nearest(part, _PARTS)}')
        recipe = model.recipe and f"{model.recipe}+{part}"
        model = replace(_PARTS[part](model), name=f"{model.name}+{part}", recipe=recipe)
    return model
