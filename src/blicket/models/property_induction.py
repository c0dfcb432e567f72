"""The learner of Gweon, Tenenbaum & Schulz (2010), who infers how a sample was drawn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError, at
from blicket.inference.arrays import IMPOSSIBLE, Array, log_sum_exp, logit, safe_log
from blicket.inference.exact import ZeroProbability
from blicket.models.extensions import listed_extensions
from blicket.models.learner import Beliefs, Learner, Query, Search
from blicket.models.parameters import Parameter, Values, probability
from blicket.progress import track
from blicket.results import Record
from blicket.study import Box, Event
from blicket.study.box import draws
from blicket.study.notation import spell

MAX_HYPOTHESES = 2**21
MAX_LISTED_KINDS = 14
_NEVER = IMPOSSIBLE / 2


@dataclass(frozen=True)
class PropertyInduction(Learner):
    """Infers a property's extension and the sampling process together.

    The process holds for the whole sample or, with `each_draw`, is chosen afresh at every draw.
    """

    each_draw: bool = False

    tasks = ("sampling", "ordered")
    beliefs = ("judgment", "log_ratio", "prior_log_odds", "evidence")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return probability("alpha", 0.5, free=True), probability("noise", 0, centre=0.05)

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        kept = cache(_hypotheses)  # only for a search, which asks again and again

        def beliefs(values: Values, search: Search | None) -> Array:
            columns, solved, noisy = [], {}, bool(values["noise"].any())
            for query in track(queries, "Predicting"):
                box, sample = query.episode.setup, draws(query.seen())
                # Kinds that were not drawn and are equally many are alike, unless only some sets are extensions.
                is_special = box.extensions or box.places or any(d.objects == query.objects for d in sample)
                alike = query.objects if is_special else [dict(box.counts)[k] for k in query.objects]
                if (key := (id(query.episode), query.phase, query.step, *alike)) not in solved:
                    with at(query.place):
                        found = (kept if search else _hypotheses)(box, tuple(sample), query.objects, noisy)
                        solved[key] = self._beliefs(found, box, sample, query.objects, values)
                columns.append(solved[key][query.belief])
            return np.stack(columns, 1)

        return beliefs

    def _beliefs(
        self, found: _Hypotheses, box: Box, sample: Sequence[Event], asked: Sequence[str], values: Values
    ) -> dict[str, Array]:
        has = found.members[:, found.kinds.index(asked[0])] if asked else np.ones(len(found.totals), bool)
        step, sides = max(1, MAX_HYPOTHESES // len(has)), []
        for rows in (slice(start, start + step) for start in range(0, len(values["alpha"]), step)):
            logs = self._log_joint(found, box, sample, values["alpha"][rows], values["noise"][rows])
            logs = np.logaddexp.reduce(logs)
            sides.append([log_sum_exp(np.where(side, logs, IMPOSSIBLE)) for side in (has, ~has)])
        yes, no = np.where(np.hstack(sides) < _NEVER, -np.inf, np.hstack(sides))
        evidence = np.logaddexp(yes, no)
        prior = 0.5
        if (box.extensions or box.places) and asked:
            weights = listed_extensions(box)[1]
            prior = weights[has].sum() / weights.sum()
        with np.errstate(divide="ignore", invalid="ignore"):  # a kind that is certain beforehand has no ratio
            prior_log_odds = logit(np.full(len(yes), prior))
            ratio = yes - no - prior_log_odds
        return {
            "judgment": np.exp(yes - evidence),
            "log_ratio": ratio,
            "prior_log_odds": prior_log_odds,
            "evidence": evidence,
        }

    def _log_joint(
        self, found: _Hypotheses, box: Box, sample: Sequence[Event], alpha: Array, noise: Array
    ) -> Array:
        """log P(hypothesis, process, sample): (selective and random, batch, hypotheses)."""
        counts, whole = dict(box.counts), sum(count for _, count in box.counts)
        alpha = (
            alpha[:, None]
            if box.sampling is None
            else np.full((len(alpha), 1), box.sampling == "selective", float)
        )
        shown = np.zeros((len(alpha), len(found.totals))) + found.log_prior
        for draw, times in Counter(sample).items():
            agrees = found.members[:, found.kinds.index(draw.objects[0])] == draw.outcome
            shown += times * np.where(agrees, safe_log(1 - noise)[:, None], safe_log(noise)[:, None])
        selective, random, mixed = np.zeros(len(found.totals)), 0.0, np.zeros_like(shown)
        left = found.totals.copy()
        # With replacement the order does not matter, so like draws go together.
        kinds = [draw.objects[0] for draw in sample]
        for kind, times in Counter(kinds).items() if box.replacement else ((kind, 1) for kind in kinds):
            inside = found.members[:, found.kinds.index(kind)]
            from_extension = np.where(inside, counts[kind] / np.maximum(left, counts[kind]), 0)
            selective += times * safe_log(from_extension)
            random += times * np.log(counts[kind] / whole)
            if self.each_draw:
                mixed += times * safe_log(alpha * from_extension + (1 - alpha) * counts[kind] / whole)
            if not box.replacement:
                counts[kind], whole, left = counts[kind] - 1, whole - 1, left - inside
        by_process = (
            [mixed] if self.each_draw else [safe_log(alpha) + selective, safe_log(1 - alpha) + random]
        )
        logs = np.array([shown + process for process in by_process])
        if (logs.max((0, 2)) < _NEVER).any():
            raise ZeroProbability(_why_impossible(sample, box))
        return logs

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        box, sample = moment.episode.setup, draws(moment.seen())
        if table not in ("joint", "process") or (table == "process" and self.each_draw):
            return super().describe(moment, values, table, seed)
        kinds = [kind for kind, _ in box.counts] if table == "joint" else []
        if len(kinds) > MAX_LISTED_KINDS and not (box.extensions or box.places):
            raise BlicketError(
                f"the joint belief is listed for at most {MAX_LISTED_KINDS} kinds. Ask about each."
            )
        found = _hypotheses(box, sample, kinds, noisy=bool(values["noise"].any()))
        logs = self._log_joint(found, box, sample, values["alpha"], values["noise"])[:, 0]
        belief = np.exp(logs - log_sum_exp(logs.ravel()))
        processes = zip(["each_draw"] if self.each_draw else ["selective", "random"], belief, strict=True)
        if table == "process":
            return [{"process": process, "probability": mass.sum()} for process, mass in processes]
        return [
            {"extension": spell(np.array(found.kinds)[inside]), "process": process, "probability": p}
            for process, mass in processes
            for inside, p in zip(found.members, mass, strict=True)
        ]


def _why_impossible(sample: Sequence[Event], box: Box) -> str:
    if mixed := next((draw for draw in sample if Event(draw.objects, not draw.outcome) in sample), None):
        reason = f'"{mixed.objects[0]}" is shown both with and without the property. Correct the sample'
    elif box.places and not box.extensions and box.sampling != "selective":
        reason = "a kind without the property lies between two that have it. Use the model graded"
    elif box.extensions:
        reason = 'no listed extension can give this sample. Add one to "extensions"'
    else:
        reason = "a selective draw always has the property. Use an alpha below 1 and no selective cue"
    return f"the model gives this sample probability zero: {reason}, or allow for noise, as with --set noise=0.05."


class _Hypotheses(NamedTuple):
    """Extensions, merged where they agree on some kinds and on how many objects they hold."""

    kinds: list[str]
    members: Array  # (hypotheses, kinds)
    totals: Array
    log_prior: Array


def _hypotheses(box: Box, sample: Sequence[Event], asked: Sequence[str], noisy: bool) -> _Hypotheses:
    counts = dict(box.counts)
    if box.extensions or box.places:
        members, priors = listed_extensions(box)
        totals = members @ np.array(list(counts.values()), float)
        return _Hypotheses(list(counts), members, totals, safe_log(priors / priors.sum()))
    outcomes = {draw.objects[0]: draw.outcome for draw in sample}
    kinds = list(dict.fromkeys([*asked, *outcomes]))
    # Without noise, a drawn kind's outcome settles whether it belongs.
    unsure = [index for index, kind in enumerate(kinds) if noisy or kind in asked or kind not in outcomes]
    totals, shares = np.zeros(1), np.ones(1)
    unit = min(count for count in counts.values() if count)  # totals that differ only by rounding are merged
    for count in (count for kind, count in counts.items() if kind not in kinds):
        totals = np.concatenate([totals, totals + count])
        _, first, which = np.unique((totals / unit).round(10), return_index=True, return_inverse=True)
        totals, shares = totals[first], np.bincount(which, np.tile(shares, 2)) / 2
        if len(totals) > MAX_HYPOTHESES:
            break
    if len(totals) << len(unsure) > MAX_HYPOTHESES:
        raise BlicketError(
            f"this box gives more than {MAX_HYPOTHESES:,} distinct extensions, which is the limit. "
            'Give the box in small whole numbers, allow no noise, or list the "extensions".'
        )
    members = np.tile([outcomes.get(kind, False) for kind in kinds], (2 ** len(unsure), 1)).astype(bool)
    members[:, unsure] = np.arange(len(members))[:, None] >> np.arange(len(unsure)) & 1
    return _Hypotheses(
        kinds,
        np.repeat(members, len(totals), axis=0),
        np.add.outer(members @ np.array([counts[kind] for kind in kinds], float), totals).ravel(),
        np.tile(np.log(shares) - len(kinds) * np.log(2), len(members)),
    )
