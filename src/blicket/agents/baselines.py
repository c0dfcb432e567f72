"""Two explorers to measure others by. They reason alike, and differ only in the tests that they choose."""

from typing import Any

import numpy as np

from blicket.agents.environment import TEST, Agent, BlicketEnv, Observation, encode_action
from blicket.analysis.suggest import About, expected_information, ranked
from blicket.fitting.sources import ModelSource, load_model
from blicket.inference.arrays import Array
from blicket.models.cache import beliefs_of
from blicket.models.learner import Query
from blicket.models.model import Model
from blicket.study import RULES, Condition, Phase
from blicket.study.machine import MACHINE


def ideal_explorer(
    env: Any, model: ModelSource = "threshold", *, about: About = "both", enough: float = 0.1
) -> Agent:
    """Makes the most informative next test, and answers once none promises `enough` bits."""
    task, learner = env.unwrapped, load_model(model)

    def act(observation: Observation) -> Array:
        if observation["used"] < task.tests:
            (worth,) = expected_information(learner, [_query(task, observation, about)])
            if worth.max() >= enough:
                return encode_action(TEST, ranked(worth)[0], task.objects)
        return _answer(task, observation, learner)

    return act


def random_explorer(env: Any, model: ModelSource = "threshold", *, seed: int = 0) -> Agent:
    """Spends every test on a set picked at random, then answers."""
    # The environment may have the same seed, and must not share a stream with its player.
    task, learner, rng = env.unwrapped, load_model(model), np.random.default_rng([seed, 1])

    def act(observation: Observation) -> Array:
        if observation["used"] < task.tests:
            return encode_action(TEST, int(rng.integers(2 ** len(task.objects))), task.objects)
        return _answer(task, observation, learner)

    return act


def _query(task: BlicketEnv, observation: Observation, belief: str) -> Query:
    return Query(Condition("task", (Phase("1", task.events(observation)),), MACHINE), 0, belief, task.objects)


def _answer(task: BlicketEnv, observation: Observation, model: Model) -> Array:
    """The likeliest set of blickets, and the likelier of a machine that needs one and one that needs more."""
    joint, rule = beliefs_of(model, [_query(task, observation, "joint"), _query(task, observation, "rule")])
    blickets, chances = ranked(joint)[0], dict(zip(RULES, rule, strict=True))
    # A machine that needs all the blickets needs one, if there is only one.
    needs_one = chances["disjunctive"] + (chances["all_blickets"] if blickets.bit_count() == 1 else 0)
    return encode_action(1 if needs_one >= 0.5 else 2, blickets, task.objects)
