"""What every learner is asked, and what it must provide."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array
from blicket.models.parameters import Parameter, Values, batch_size
from blicket.progress import track
from blicket.results import Record
from blicket.study import RULES, Condition, Phase, Question

INFORMATION = ("blickets", "form", "both")
LOG_BELIEFS = ("log_ratio", "prior_log_odds", "evidence")  # the others are bounded
SIGNED_BELIEFS = (*LOG_BELIEFS, "strength")  # the others lie between 0 and 1


class Query(NamedTuple):
    """A belief at the end of a phase or, with a `step`, after that many of its events (repeats count).

    judgment        that the object is a blicket, or that the kind has the property
    log_ratio       log P(sample | the kind has it) - log P(sample | it has not)
    prior_log_odds  that the kind has it, before the sample
    strength        of a cause, from -1 (it always prevents the effect) to 1 (it always produces it)
    activates       that the set activates the machine
    rule            in each of RULES
    evidence        the log probability of what was seen
    joint           that each subset, by bit mask, is just the blickets among the objects
    sets            that each subset activates the machine
    blickets, form, both    the information expected from trying each subset, about these
    """

    episode: Condition
    phase: int
    belief: str
    objects: tuple[str, ...] = ()
    step: int | None = None

    @property
    def width(self) -> int:
        if self.belief in ("joint", "sets", *INFORMATION):
            return 2 ** len(self.objects)
        return len(RULES) if self.belief == "rule" else 1

    @property
    def question(self) -> Question:
        """The plain question that asks for this belief."""
        return Question(
            next(each for each in self.episode.task.question_types if each.belief == self.belief),
            self.objects,
        )

    @property
    def place(self) -> str:
        return f'condition "{self.episode.name}"' + (
            f", phase {self.phase + 1}" if self.episode.task.has_phases else ""
        )

    def seen(self) -> tuple[Phase, ...]:
        """The phases so far, with the last cut at the step."""
        *earlier, last = self.episode.phases[: self.phase + 1]
        if self.step is None:
            return (*earlier, last)
        whole, part = divmod(self.step - 1, len(last.events)) if self.step else (0, -1)
        cut = replace(last, events=last.events[: part + 1], repeat=1)
        if not whole:
            return (*earlier, cut)
        return (*earlier, replace(last, repeat=whole), replace(cut, blickets=0, non_blickets=0))


ROUGHEST = -2  # the refinement that serves only to rank candidates


class Search(NamedTuple):
    """Tells a learner that these parameters will take many values, and that a small error will do.

    The `refinement` runs from -2 to 2, and each step up should make that error several times smaller.

    With several `points`, the batch is a *stencil*: that many copies of a smaller batch, of which each after the
    first is moved by a tiny step, to get a derivative. A learner that has exact derivatives evaluates only the first
    copy, and gives first-order expansions for the rest. Any other just evaluates them all.
    """

    free: frozenset[str]
    refinement: int = 0
    points: int = 1


# From a batch of values to the queries' beliefs side by side: (batch, total width).
Beliefs = Callable[[Values, Search | None], Array]


class MonteCarloBeliefs:
    """Beliefs that are averages over independent parts, such as chains, whose spread gives their error."""

    def parts(self, values: Values) -> tuple[Array, tuple[str, ...]]:
        """For one setting, each part's beliefs (parts, total width), and any warnings."""
        raise NotImplementedError

    def __call__(self, values: Values, search: Search | None) -> Array:
        rows = track(range(batch_size(values)), "Simulating")
        return np.array(
            [self.parts({n: v[row : row + 1] for n, v in values.items()})[0].mean(0) for row in rows]
        )


@dataclass(frozen=True)
class Learner:
    """Turns episodes and a batch of parameter values into beliefs. Subclass it to write a batched model.

    Attributes
    ----------
    parameters
        Its `Parameter`s.
    tasks
        The names of the tasks that it is for. None at all means any.
    beliefs
        What it can be asked. `judgment` is the probability of "yes" about one object.

    Examples
    --------
    >>> import blicket, numpy as np
    >>> class Guess(blicket.Learner):
    ...     parameters = (blicket.Parameter("p", 0.3, low=0.01, high=0.99, free=True),)
    ...
    ...     def infer(self, queries, values):
    ...         return np.stack([values["p"] for query in queries], axis=1)
    >>> blicket.predict("gweon2010", blicket.Model.of("guess", Guess()))["prediction"].tolist()
    [0.3, 0.3, 0.3]
    """

    tasks: ClassVar[tuple[str, ...]] = ()
    beliefs: ClassVar[tuple[str, ...]] = ("judgment",)
    simulated: ClassVar[bool] = False  # beliefs come from random draws, so they have no gradients
    untempered: ClassVar[Mapping[str, float]] = {}  # the values at which its evidence is a probability

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return ()

    def infer(self, queries: Sequence[Query], values: Values) -> Array:
        """The beliefs for a batch of values, one vector for each parameter: (batch, queries).

        A query has the `objects` that are asked about, and `seen()` gives the phases so far.
        """
        raise NotImplementedError

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        """`infer` for fixed queries. Override this instead, to do once the work that no parameter affects."""

        def checked(values: Values, search: Search | None) -> Array:
            found = np.asarray(self.infer(queries, values), float)
            shape = batch_size(values), sum(query.width for query in queries)
            if found.shape != shape:
                raise BlicketError(f"your model gave an array of shape {found.shape}. Return one of {shape}.")
            owners = [query for query in queries for _ in range(query.width)]
            least = [-1 if query.belief in SIGNED_BELIEFS else 0 for query in owners]
            wrong = ~((found >= least) & (found <= 1)) & [query.belief not in LOG_BELIEFS for query in owners]
            for row, column in np.argwhere(wrong)[:1]:
                setting = {name: float(vector[row]) for name, vector in values.items()}
                raise BlicketError(
                    f"{owners[column].place}: your model gave {found[row, column]} with {setting}. "
                    f"Return {'a strength from -1 to 1' if least[column] else 'a probability'}."
                )
            return found

        return checked

    def costly(self, queries: Sequence[Query], fixed: Mapping[str, float]) -> Collection[str]:
        """The parameters for which each new value means starting over. A search interpolates over these."""
        return ()

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        """A further table about the belief at one moment, for one setting of the parameters."""
        raise BlicketError(f'this model has no "{table}" table. Leave it out, or choose another model.')
