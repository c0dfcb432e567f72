"""The blicket task as a Gymnasium environment."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase, whitespace
from typing import TYPE_CHECKING, Any

import numpy as np

from blicket.errors import BlicketError, nearest, require
from blicket.inference.arrays import Array, sigmoid
from blicket.inference.forms import THRESHOLD
from blicket.study import RULES, Event
from blicket.study.questions import MAX_CHOICE
from blicket.text import mask_of

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = require("gymnasium", "agents")

MAX_TESTS = 1000
TEST = 0  # an action's first entry; 1 and 2 answer, with that many blickets needed
_RULES = RULES[:2]

Observation = dict[str, Any]
Agent = Callable[[Observation], Array | Sequence[int] | str]


def encode_action(move: int, mask: int, objects: Sequence[str]) -> Array:
    """The action that makes this move with the objects in a bit mask."""
    return np.array([move, *(mask >> np.arange(len(objects)) & 1)])


def _check_count(name: str, value: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not 1 <= value <= most:
        raise BlicketError(f"{name} cannot be {value!r}. Give a whole number from 1 to {most}.")


class BlicketEnv(gymnasium.Env[Observation, Any]):
    """Try sets of objects on a machine, then say which are blickets and how many it needs.

    Each episode draws `blickets` of the `objects` and one of the `rules`. The machine does the opposite of
    its rule with probability `noise`. An action is `TEST` or the number needed, then 1 or 0 for each object.
    An answer ends the episode, and earns the share of its parts that are right. A test past the last of the
    `tests` ends it with nothing.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        objects: int = 4,
        blickets: int = 2,
        tests: int = 16,
        rules: Sequence[str] = _RULES,
        noise: float = 0.0,
        render_mode: str | None = "ansi",
    ) -> None:
        rules = [rules] if isinstance(rules, str) else list(rules)
        _check_count("objects", objects, MAX_CHOICE)
        _check_count("blickets", blickets, objects)
        _check_count("tests", tests, MAX_TESTS)
        for rule in rules or [""]:
            if rule not in _RULES:
                raise BlicketError(f'the machine has no rule "{rule}". {nearest(rule, _RULES)}')
        if blickets < 2 and "conjunctive" in rules:
            raise BlicketError("a conjunctive machine needs two blickets. Give more, or leave that rule out.")
        if not 0 <= noise < 0.5:
            raise BlicketError(f"noise cannot be {noise:g}. Give a number from 0 to below 0.5.")
        if render_mode not in (None, "ansi"):
            raise BlicketError(f'render_mode cannot be "{render_mode}". Use "ansi", which is text.')
        self.objects, self.blickets, self.tests = tuple(ascii_uppercase[:objects]), blickets, tests
        self.rules, self.noise, self.render_mode = tuple(rules), noise, render_mode
        spaces = gymnasium.spaces
        self.action_space = spaces.MultiDiscrete([1 + len(_RULES), *[2] * objects])
        self.observation_space = spaces.Dict(
            tests=spaces.MultiBinary((tests, objects)),
            outcomes=spaces.MultiBinary(tests),
            used=spaces.Discrete(tests + 1),
        )
        self._tried, self._outcomes = np.zeros((tests, objects), np.int8), np.zeros(tests, np.int8)
        self._used, self._running = 0, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._labels = (self.np_random.permutation(len(self.objects)) < self.blickets).astype(int)
        self._needed = 1 + RULES.index(self.rules[self.np_random.integers(len(self.rules))])
        # Drawn now, so that the same seed brings the same later machines however many tests are made.
        self._uniforms = self.np_random.random(self.tests)
        self._tried[:], self._outcomes[:], self._used, self._running = 0, 0, 0, True
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Take an action, or text that `parse` understands. Only the last step's info has the truth."""
        if not self._running:
            raise BlicketError("no episode is running. Call reset() first.")
        move, chosen = np.split(self.parse(action), [1])
        if move[0] == TEST and self._used < self.tests:
            with np.errstate(divide="ignore"):
                odds = THRESHOLD.log_odds(chosen @ self._labels, self.blickets, self.noise, self._needed)
            self._tried[self._used] = chosen
            self._outcomes[self._used] = self._uniforms[self._used] < sigmoid(odds)
            self._used += 1
            return self._observation(), 0.0, False, False, {}
        self._running, answered = False, bool(move[0] != TEST)
        reward = np.mean([move[0] == self._needed, *(chosen == self._labels)]) if answered else 0
        truth = {"blickets": self._labels.copy(), "needed": self._needed}
        return self._observation(), float(reward), answered, not answered, truth

    def parse(self, action: Any) -> Array:
        """An action from numbers, or from text whose last line is like `test A B` or `answer conjunctive A C`."""
        if not isinstance(action, str):
            numbers = np.asarray(action)
            if numbers.dtype.kind not in "iub" or not self.action_space.contains(numbers.astype(np.int64)):
                raise BlicketError(
                    f"an action is 0, 1 or 2, then 1 or 0 for each of {len(self.objects)} objects."
                )
            return numbers.astype(np.int64)
        line = action.strip(whitespace + "`").rpartition("\n")[2].strip(whitespace + "`*.\"'").casefold()
        if not (match := re.fullmatch(rf"(?:test|answer[\s:]+({'|'.join(_RULES)}))[\s:,]+(.+)", line)):
            raise BlicketError('the last line must be like "test A B" or "answer conjunctive A B".')
        move = 1 + RULES.index(match[1]) if match[1] else TEST
        return encode_action(move, mask_of(match[2], self.objects), self.objects)

    def events(self, observation: Observation) -> tuple[Event, ...]:
        """The tests in an observation."""
        pairs = zip(observation["tests"][: observation["used"]], observation["outcomes"], strict=False)
        return tuple(
            Event(tuple(self.objects[i] for i in np.flatnonzero(on)), bool(went)) for on, went in pairs
        )

    def render(self) -> Any:
        """The task and the tests so far, as a prompt."""
        if self.render_mode is None:
            return None
        lines = [
            f"There is a machine, and the objects {', '.join(self.objects)}. Some objects are blickets.",
            "A disjunctive machine goes if at least one blicket is on it. A conjunctive one needs at least two.",
            *(["The machine sometimes does the opposite of its rule."] if self.noise else []),
            "Find out which objects are blickets, and which kind of machine this is.",
        ]
        for number, event in enumerate(self.events(self._observation()), 1):
            outcome = "went" if event.outcome else "did not go"
            lines.append(f"Test {number}: {' '.join(event.objects) or 'nothing'}. The machine {outcome}.")
        left = self.tests - self._used
        lines.append(f"Tests left: {left}. End your reply with one line:")
        if left:
            lines.append('"test", then the objects to put on the machine (or "none"); or')
        lines.append('"answer", then "disjunctive" or "conjunctive", then the blickets (or "none").')
        return "\n".join(lines)

    def _observation(self) -> Observation:
        return {"tests": self._tried.copy(), "outcomes": self._outcomes.copy(), "used": np.int64(self._used)}


gymnasium.register("blicket/Blicket-v0", entry_point=f"{__name__}:BlicketEnv")
