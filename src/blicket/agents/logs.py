"""Running agents, and keeping what they did in the tables that people's data comes in."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pandas import DataFrame

from blicket.agents.environment import Agent
from blicket.analysis.score import NEEDED
from blicket.errors import BlicketError, at
from blicket.progress import track
from blicket.results import Record
from blicket.study import RULES, Study
from blicket.study.files import parse_study
from blicket.study.notation import spell


class Log(NamedTuple):
    """The arguments of `score`. Each episode is a participant, and each agent a group."""

    study: Study
    responses: DataFrame
    events: DataFrame | None  # none if no agent made a test


def play(env: Any, agents: Mapping[str, Agent], episodes: int = 20, seed: int = 0) -> Log:
    """Let each named agent, a function from an observation to an action or its text, meet the same machines."""
    if episodes < 1 or not agents:
        raise BlicketError("give at least one agent and one episode.")
    answers: list[Record] = []
    task, events = env.unwrapped, []
    for name, agent in agents.items():
        for episode in track(range(episodes), name):
            observation, _ = env.reset(seed=None if episode else seed)
            answered = truncated = False
            with at(f'agent "{name}", episode {episode + 1}'):
                while not (answered or truncated):
                    action = task.parse(agent(observation))
                    observation, _, answered, truncated, truth = env.step(action)
            who: Record = {"participant": len(answers) + 1, "group": name}
            row = who | dict.fromkeys([*task.objects, "rule"], "")
            if answered:
                row |= dict(zip(task.objects, action[1:].tolist(), strict=True), rule=RULES[action[0] - 1])
            if truth:  # a wrapper may end an episode before the environment does
                row |= {f"true_{n}": int(z) for n, z in zip(task.objects, truth["blickets"], strict=True)}
                row[NEEDED] = truth["needed"]
            answers.append(row)
            events += [
                who | {"step": step, "objects": spell(event.objects), "outcome": int(event.outcome)}
                for step, event in enumerate(task.events(observation), 1)
            ]
    phase = {"ask": list(task.objects), "ask_rule": True}
    study = parse_study({"conditions": {"task": {"phases": [phase]}}}, "the environment")
    tests = DataFrame(events).assign(chosen_by="participant") if events else None
    return Log(study, DataFrame(answers), tests)
