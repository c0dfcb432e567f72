"""What the learners of the contingency task share: from queries to tables, and from judgments to beliefs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array
from blicket.inference.noisy_or import SWAP_EFFECT
from blicket.models.learner import Beliefs, Learner, Query, Search
from blicket.models.parameters import Values, batch_size
from blicket.models.response_models.links import Link
from blicket.results import Record
from blicket.study.contingency import Table


class Tables(NamedTuple):
    """Contingency tables, and what people were told is possible in each."""

    counts: Array  # a, b, c and d: (tables, 4)
    allowed: Array  # whether the cause may generate the effect, and whether it may prevent it: (2, tables)

    @property
    def may_generate(self) -> Array:
        return self.allowed[0]

    @property
    def may_prevent(self) -> Array:
        return self.allowed[1]

    def mirrored(self) -> tuple[Tables, Array]:
        """With each preventive framing as a generative one about the effect's absence; and the sign that undoes it."""
        counts = np.where(self.may_generate[:, None], self.counts, self.counts[:, SWAP_EFFECT])
        either = self.allowed.all(0)
        return Tables(counts, np.array([np.ones_like(either), either])), np.where(self.may_generate, 1, -1)

    def size(self, strength: Array) -> Array:
        """The size of a strength, or 0 where it goes in a direction that was ruled out."""
        return np.maximum(strength * self.may_generate, -strength * self.may_prevent) + 0.0


class Judged(NamedTuple):
    """A learner's beliefs about some tables. Each broadcasts to (batch, tables), and is NaN if it has no such thing."""

    judgment: Array  # that there is a link
    strength: Array  # from -1 to 1
    log_ratio: Array | float = math.nan  # the log Bayes factor for a link
    undefined: Array | float = math.nan  # 1 where a formula has no value, and a strength of 0 stands in


@dataclass(frozen=True)
class TableLearner(Learner):
    """A learner that sees only the four counts and the direction."""

    tasks, beliefs = ("contingency",), Judged._fields

    def judge(self, tables: Tables, values: Values, search: Search | None) -> Judged:
        raise NotImplementedError

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        distinct: dict[tuple[Table, str], int] = {}
        moments: dict[tuple[int, int | None], int] = {}  # several queries share each, so it is counted once
        for query in queries:
            if (moment := (id(query.episode), query.step)) not in moments:
                key = Table.of(query.seen()[0].events), query.episode.setup
                moments[moment] = distinct.setdefault(key, len(distinct))
        direction = np.array([direction for _, direction in distinct])
        counts = np.array([table for table, _ in distinct], float)
        tables = Tables(counts, np.array([direction != "preventive", direction != "generative"]))
        columns = np.array(
            [self.beliefs.index(q.belief) * len(distinct) + moments[id(q.episode), q.step] for q in queries]
        )

        def beliefs(values: Values, search: Search | None) -> Array:
            found = np.empty((batch_size(values), len(self.beliefs), len(distinct)))
            for index, own in enumerate(self.judge(tables, values, search)):
                found[:, index] = own
            return found.reshape(len(found), -1).take(columns, 1)

        return beliefs


class TableLink(Link):
    """The usual link, with the log Bayes factor or a mark of undefined values beside each prediction."""

    def queries(self, query: Query) -> list[Query]:
        return [query, Query(*query[:2], "log_ratio", *query[3:]), Query(*query[:2], "undefined", *query[3:])]

    def log_odds(self, beliefs: Array, values: Values) -> Array:
        return super().log_odds(beliefs[:, ::3], values)

    def extra_columns(self, beliefs: Array) -> list[Record]:
        return [
            ({} if math.isnan(ratio) else {"log_bayes_factor": ratio})
            | ({} if math.isnan(undefined) else {"undefined": bool(undefined)})
            for _, ratio, undefined in beliefs.reshape(-1, 3).tolist()
        ]

    def __call__(self, beliefs: Array, values: Values) -> Array:
        return Link()(beliefs[:, ::3], values)
