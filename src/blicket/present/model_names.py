"""What each model is called in the page and the report, and what it claims."""

import re
from typing import NamedTuple

from blicket.models.catalogue import ALIASES, find_entry
from blicket.models.mixture import OR, split_mixture
from blicket.models.model import Model
from blicket.models.parts import PARTS, VARYING
from blicket.present.prose import listed

PRIOR = "what people expect before they see any evidence"

_TITLES = {
    "hierarchical": "Learning the machine's rule",
    "children": "Children's published prior",
    "adults": "Adults' published prior",
    "adults2010": "Adults' prior of 2010",
    "extended": "Extended model of children",
    "extended_adults": "Extended model of adults",
    "no_transfer": "No transfer",
    "non_hierarchical": "Evidence ignored",
    "one_prior": "No group difference",
    "same_mean": "Groups differ in certainty",
    "different_mean": "Groups differ in expectation",
    "tempered_adult": "Adults with flatter beliefs",
    "adult_noise": "Adults who guess",
    "adult_yes_bias": "Adults with a yes bias",
    "noisy_or": "Any blicket may work",
    "deterministic_or": "Any blicket always works",
    "threshold": "One, two or all blickets",
    "activation_rate": "Counting activations",
    "rescorla_wagner": "Associative learning",
    "rescorla_wagner_contingency": "Associative learning",
    "population": "One hypothesis at a time",
    "annealing": "One hypothesis, revised ever less",
    "infants": "Inferring how it was sampled",
    "random_only": "Assuming random sampling",
    "selective_only": "Assuming selective sampling",
    "fresh_choice": "Sampling chosen at each draw",
    "graded": "Graded generalisation",
    "strong_sampling": "Strong sampling",
    "weak_sampling": "Weak sampling",
    "causal_support": "Causal support",
    "sparse_strong": "Sparse and strong causes",
    "weighted_support": "Weighted causal support",
    "delta_p": "Difference in rates (ΔP)",
    "causal_power": "Causal power",
}
_LEARNS = "People learn how many blickets the machine needs, and how common blickets are"
# In place of those summaries in the catalogue that lean on its names, or on the entry before.
_CLAIMS = {
    "hierarchical": f"{_LEARNS}. Each group starts from its own expectations.",
    "children": f"{_LEARNS}, starting from what Lucas et al. (2014) found children to expect.",
    "adults": f"{_LEARNS}, starting from what Lucas et al. (2014) found adults to expect.",
    "adults2010": f"{_LEARNS}, starting from what Lucas and Griffiths (2010) found adults to expect.",
    **dict.fromkeys(
        ("extended", "extended_adults"),
        f"{_LEARNS}. They sometimes guess, and discount objects sorted in view.",
    ),
    "one_prior": f"{_LEARNS}. All groups start from the same expectations.",
    "same_mean": f"{_LEARNS}. Groups expect the same at first, but some are surer of it.",
    "different_mean": f"{_LEARNS}. Groups expect different things at first, with the same spread.",
    "tempered_adult": "Everyone starts from the adults' expectations, but other groups hold their beliefs loosely.",
    "adult_noise": "Everyone starts from the adults' expectations, but other groups sometimes guess.",
    "adult_yes_bias": "Everyone starts from the adults' expectations, but other groups lean toward yes or no.",
    "annealing": "Each person holds one hypothesis, and revises it less wildly as events go by.",
    "graded": "People infer how far a property extends, and how reliably. Some may heed how the sample was drawn.",
    "causal_support": "People weigh a causal link against none, with every strength equally likely at first.",
    "weighted_support": "People weigh a causal link against none, and count some kinds of trial more than others.",
    "causal_power": "People report the change in the effect's chance, as a share of the room for a change.",
    "rescorla_wagner_contingency": "The cause and the context compete for association with the effect.",
}
_PART_WORDS = {
    "lapse": "guessing",
    "softmax": "free decisiveness",
    "tempered": "flatter beliefs",
    "fixed": "a fixed learner",
    "pooled": "pooled priors",
    "noisy_or": "a noisy-OR machine",
    "threshold": "a threshold machine",
    "mcmc": "simulated beliefs",
    "population": "one hypothesis at a time",
}
_PART_CLAIMS = {
    "noisy_or": "Any one blicket may activate the machine.",
    "threshold": "The machine needs one blicket, two, or all of them.",
    "mcmc": "Beliefs are approximated by simulation.",
    "annealing": _CLAIMS["annealing"],
}


class Description(NamedTuple):
    title: str
    claim: str


def is_built_in(model: Model) -> bool:
    """Whether its learner is one of ours, so that its parameters mean what ours do."""
    kinds, _ = _kinds_and_parts(model.recipe or "")
    return all(_base(kind) in _TITLES for kind in kinds)


def describe(model: Model) -> Description:
    """A model that its user made or renamed keeps the name that they gave it."""
    recipe = model.recipe or ""
    name = re.sub(r" with \w+=.*| \(\d+\)$", "", model.name)  # as `load_models` tells models apart
    if not is_built_in(model):
        entry = None if _base(name) in _TITLES else find_entry(_base(name))
        return Description(model.name, entry.summary if entry else "")
    if _base(name) == "hierarchical":  # a preset that is refitted
        recipe = name
    title, claim = _from_recipe(recipe)
    if name not in (recipe, recipe.replace("_contingency", "")):
        return Description(model.name, claim)
    if model.trend:
        title += f", changing with {model.trend[0][1]}"
    return Description(title + (", as usually set" if re.search(r" \(\d+\)$", model.name) else ""), claim)


def _base(recipe: str) -> str:
    base = recipe.partition("+")[0]
    return ALIASES.get(base, base)


def _kinds_and_parts(recipe: str) -> tuple[list[str], list[str]]:
    base, *parts = recipe.split("+")
    return split_mixture(recipe) if OR in recipe else ([base], parts)


def _from_recipe(recipe: str) -> Description:
    kinds, parts = _kinds_and_parts(recipe)
    if len(kinds) > 1:
        titles = [_from_recipe(kind).title for kind in kinds]
        title = f"Mixture of {listed(each[0].lower() + each[1:] for each in titles)}"
        claims = [f"Each person follows one of these models: {listed(f'“{each}”' for each in titles)}."]
    else:
        base = _base(recipe)
        entry = find_entry(base)
        title, claims = _TITLES[base], [_CLAIMS.get(base, entry.summary if entry else "")]
    words = []
    for part in parts:
        if part.startswith(VARYING):
            varying = part.removeprefix(VARYING).replace("_", " ")
            words.append(f"each person's own {varying}")
            claims.append(f"People differ in their {varying}.")
        else:
            words.append(_PART_WORDS.get(part, part.replace("_", " ")))
            claims.append(_PART_CLAIMS.get(part, PARTS[part].summary))
    return Description(f"{title}, with {listed(words)}" if words else title, " ".join(claims))
