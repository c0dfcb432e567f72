"""The blicket task for agents: a Gymnasium environment, baselines, and logs that `score` reads."""

from blicket.agents.baselines import ideal_explorer, random_explorer
from blicket.agents.environment import BlicketEnv
from blicket.agents.logs import Log, play

__all__ = ["BlicketEnv", "Log", "ideal_explorer", "play", "random_explorer"]
