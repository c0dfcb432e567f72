"""What each parameter is called in a report, and what it means."""

import re

from blicket.models.model import Model
from blicket.present.model_names import is_built_in

# What a learner may have a prior over.
_UNKNOWNS = {
    "gain": "how sharply the machine switches on as blickets are added, so that a low gain is a noisy machine",
    "bias": "the number of blickets at which the machine is as likely to go as not, so that below 1 one is enough",
    "rate": "the share of objects that are blickets",
    "strength": "the chance that a cause produces its effect",
    "background": "the chance of the effect without any cause in view",
}
_OF_PRIORS = {
    "mean": "what people expect the {} to be before any evidence",
    "var": "how unsure of the {} they are then",
    "size": "how sure of the {} they are then, as if they had already seen this many cases",
}
_OF_LEARNERS = {
    "temperature": "how much flatter beliefs are than the evidence warrants; 1 is the ideal learner",
    "memory": "how much a phase counts once another has followed it; 1 is in full",
    "sorted_weight": "how much an object that is sorted in view counts; 1 is in full",
    "noise": "the chance that an outcome breaks the rule",
    "at_least": "how many blickets the machine needs under the rule “several”",
    "weight_one": "the prior weight of the rule that one blicket is enough",
    "weight_at_least": "the prior weight of the rule that several blickets are needed",
    "weight_all": "the prior weight of the rule that all the blickets are needed",
    "learning_rate": "how far an association moves after one surprise",
    "initial_strength": "an object's association before any evidence",
    "context_salience": "how fast the context gains association, relative to a cause",
    "absence_weight": "how much a trial without the effect counts",
    "base_rate": "the rate of activation that is assumed before any evidence",
    "smoothing": "how many events that assumed rate is worth",
    "steps": "how many revisions of a hypothesis are tried",
    "learners": "how many learners are simulated",
    "cooling": "the number of events over which revisions settle down",
    "chains": "how many simulations run side by side",
    "retries": "how often simulations that disagree are run again",
    "alpha": "the prior chance that the sample was picked for having the property, when nothing shows how it was",
    "random_alpha": "the share of people who take a random sample to have been picked for the property",
    "selective_alpha": "the share of people who take a selective sample to have been picked for the property",
    "size_slope": "how far people expect a property to cover many kinds (above 0) or few (below 0)",
    "all_kinds": "the extra prior chance that every kind has the property",
    "strength_shape": "how reliably people expect a kind to show its property; higher is more reliably",
    "floor_ratio": "how readily people expect the property to turn up in distant kinds too",
    "fall_off": "the distance over which the property fades beyond the kinds that have it",
    "evidence_weight": "how much each observation counts; 1 is in full",
    "base_rate_weight": "how much people heed how common each kind is; 1 is in full",
    "link_odds": "the prior odds of a causal link against none",
    "strength_scale": "the factor by which people stretch the strength that they report",
    "b_weight": "what a trial with the cause and no effect counts, beside one with both",
    "c_weight": "what a trial with the effect and no cause counts, beside one with both",
    "d_weight": "what a trial with neither cause nor effect counts, beside one with both",
    "selection": "how strongly people think that blickets were picked for testing; 0 is not at all",
    "transfer": "the prior chance that earlier objects had the same machine",
    "far_transfer": "the prior chance that earlier objects had the same machine, after a change of context",
}
_OF_ANSWERS = {
    "decisiveness": "how much more extreme answers are than beliefs; at 1 they match",
    "yes_bias": "a leaning toward yes (above 0) or no (below 0), in log odds",
    "lapse": "the chance that an answer is a guess",
    "intercept": "a leaning toward yes (above 0) or no (below 0), in log odds",
    "slope": "how strongly answers follow the evidence in the sample; 0 is not at all",
    "prior_weight": "how strongly answers follow what was likely before the sample; 1 is in full",
    "person_sd": "how much people differ in their tendency to answer high or low; 0 is not at all",
    "rating_sd": "the scatter of ratings around the model's, as a share of the scale",
    "count_intercept": "the log of the mean count when the belief is even",
    "count_slope": "how steeply counts rise with the belief",
    "count_prior_weight": "how strongly counts follow what was likely before the sample; 1 is in full",
    "count_shape": "how tightly counts cluster around their mean; lower is more scattered",
    "choice_sharpness": "how consistently people choose the best set of objects; 0 is at random",
    "object_cost": "how much people dislike each further object in a set",
    "test_sharpness": "how consistently people choose the best test; 0 is at random",
    "test_cost": "how much people dislike each further object in a test",
}
_OWN = "a parameter of your own model"


def parameter_name(name: str) -> str:
    if name.startswith("mean_"):  # of a question, whose name is the user's
        return f"mean for {name.removeprefix('mean_')}"
    name = re.sub(r"^kind(\d)_", r"kind \1 ", name)
    return re.sub(r"_sd$", " SD", re.sub(r"_var$", " variance", name)).replace("_", " ")


def row_name(label: str, model: Model) -> str:
    """A row of a fit's table, which with a trend may be `bias_mean at age 3` or `log bias_mean per age`."""
    name = parameter_of(label, model)
    return label.replace(name, parameter_name(name), 1)


def parameter_of(label: str, model: Model) -> str:
    trends = (name for name, _ in model.trend if re.match(rf"(logi?t? )?{re.escape(name)} (at|per) ", label))
    return next(trends, label)


def without_kind(name: str) -> str:
    """A mixture's parameter, as its own model calls it."""
    return re.sub(r"^kind\d_", "", name)


def unknown_meaning(name: str, model: Model) -> str:
    """What a learner's prior is over."""
    return _UNKNOWNS.get(name, _OWN) if is_built_in(model) else _OWN


def definitions(name: str, model: Model) -> dict[str, str]:
    """The terms that explain a parameter, ending with the parameter itself."""
    term, bare = parameter_name(name), without_kind(name)
    if (varied := name.removesuffix("_sd")) != name and varied in model.varying:
        spread = (
            f"how much people differ in their {parameter_name(varied)}, on its {model[varied].scale} scale"
        )
        return definitions(varied, model) | {term: spread}
    if all(parameter.name != name for parameter in model.learner.parameters):
        return {term: _OF_ANSWERS.get(name, _OWN)}
    if not is_built_in(model):
        return {term: _OWN}
    unknown, _, aspect = bare.rpartition("_")
    if unknown in _UNKNOWNS and aspect in _OF_PRIORS:
        return {unknown: _UNKNOWNS[unknown], term: _OF_PRIORS[aspect].format(unknown)}
    if bare == "share":
        among = "" if name == "kind1_share" else ", among those who follow no earlier one"
        return {term: f"the share of people who follow model {name[4]} of the mixture{among}"}
    if bare.startswith("mean_"):
        return {term: "the belief behind every answer to that question, whatever was seen"}
    if bare == "alpha" and "contingency" in model.learner.tasks:
        return {term: "how strongly people expect causes to be few and strong; 0 is not at all"}
    return {term: (_OF_LEARNERS | _OF_ANSWERS).get(bare, _OWN)}
