"""The log probabilities of a bound model's answers, for each way that a person can be, with their derivatives.

A *node* is one variant with one tendency (see `variation`). A person's likelihood is the weighted sum, over the
nodes, of the product over their answers.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, log_sum_exp
from blicket.models.bound import BoundModel
from blicket.models.learner import Search
from blicket.models.model import Model
from blicket.models.parameters import Values
from blicket.models.response_models.base import PERSON_SD, Answers, ResponseModel, Terms
from blicket.models.variation import MEAN_LEVEL, has_variants, tendencies, variants


class Expansion(NamedTuple):
    """The terms' log probabilities at the first point of a stencil, and the two halves of the chain rule.

    At each node, a term depends on the parameters only through a few *arguments*, which all tendencies share.
    """

    logs: Array  # (batch, terms, nodes)
    arguments: Array  # (points, batch, terms, variants, arguments)
    partials: Callable[[], Sequence[Array]]  # the derivative of `logs` by each argument


class Likelihood:
    """Of some answers, whose `item` indexes the model's items, and each of which this `person` gave.

    At each node, an answer's log probability is its row of `weights` times the terms' log probabilities. The last
    term is the log of the node's weight.

    Attributes
    ----------
    weights
        (answers, terms), with 1 for the last term.
    parameters
        Those that affect it.
    most_tilted
        The most answers from one person that follow their tendency.
    by_person
        Unless this is so, there is one node and the answers are independent.
    """

    def __init__(self, bound: BoundModel, answers: Answers, person: Array) -> None:
        self._bound, model = bound, bound.model
        self._parts: list[tuple[Terms, slice]] = []
        blocks, tilted = [], np.zeros(len(person), bool)
        for responses, items, columns in bound.parts:
            if len(rows := np.flatnonzero(np.isin(answers.item, items))):
                if answers.is_summary and responses.answer_type.is_numeric and has_variants(model):
                    raise BlicketError(
                        f'model "{model.name}" needs each person\'s answers, since means cannot show how '
                        "people differ. Give those, or use another model."
                    )
                own = answers.where(rows)
                terms = responses.terms(own._replace(item=np.searchsorted(items, own.item)))
                if columns.start == columns.stop and _is_fixed(responses, model):
                    terms = _as_one_term(terms, bound.batch())
                shape = len(answers.item), terms.term.max() + 1
                blocks.append(sparse.coo_array((terms.weight, (rows[terms.row], terms.term)), shape))
                self._parts.append((terms, columns))
                tilted[rows] = terms.latent is not None and not answers.is_summary
        # The spread shows only in how one person's answers go together.
        self.most_tilted = int(np.bincount(person[tilted]).max(initial=0))
        shows_spread, spread = self.most_tilted > 1, model[PERSON_SD.name]
        self.has_tendency = bool(shows_spread and (spread.free or spread.value))
        self.by_person = self.has_tendency or (has_variants(model) and not answers.is_summary)
        self.weights = sparse.hstack([*blocks, sparse.coo_array(np.ones((len(person), 1)))], "coo")
        self.parameters = tuple(p for p in bound.parameters if shows_spread or p.name != PERSON_SD.name)

    def __call__(self, values: Values, search: Search | None, level: int) -> Expansion:
        """For a batch of values, with the quadrature rules of this level."""
        people = variants(self._bound.model, values, level if self.by_person else MEAN_LEVEL)
        beliefs, log_weights = self._bound.variants_beliefs(people.values, search), people.log_weights
        shape = search.points if search else 1, -1, len(people.kind)

        def by_term(columns: Array) -> Array:
            """From (rows of the variants, terms) to (points, batch, terms, variants)."""
            return columns.reshape(*shape, columns.shape[1]).mT

        if not self.has_tendency:
            logs = [terms.log_probability(beliefs[:, own], people.values) for terms, own in self._parts]
            found = by_term(np.hstack([*logs, log_weights.reshape(-1, 1)]))
            if not self.by_person and len(people.kind) > 1:  # counts, in which each answer stands alone
                found = log_sum_exp(found + found[:, :, -1:])[..., None]
                found[:, :, -1] = 0
            return Expansion(found[0], found[..., None], lambda: [np.ones(found.shape[1:])])

        tendency, log_shares = tendencies(level)
        parts: list[tuple[list[Array], Callable | None]] = []
        for terms, own in self._parts:
            if terms.latent:
                arguments = terms.latent.arguments(beliefs[:, own], people.values)
                parts.append(
                    (list(map(by_term, np.broadcast_arrays(*arguments))), terms.latent.log_probability)
                )
            else:
                parts.append(([by_term(terms.log_probability(beliefs[:, own], people.values))], None))
        parts.append(([by_term(log_weights.reshape(-1, 1))], None))
        expansion = _over_tendencies(parts, tendency)
        expansion.logs[:, -1] += np.tile(log_shares, len(people.kind))
        return expansion


def _is_fixed(responses: ResponseModel, model: Model) -> bool:
    """Whether a response model's own parameters are the same for everyone, throughout a fit."""
    names = [parameter.name for parameter in responses.parameters(model.link)]
    is_fitted = any(model[name].free or name in model.inherited for name in names)
    return not (is_fitted or responses.has_tendency or has_variants(model))


def _as_one_term(terms: Terms, values: Values) -> Terms:
    """Terms that never change, as multiples of a single one. People's own tests can make thousands of them."""
    logs = terms.log_probability(np.empty((1, 0)), values)[0, terms.term]
    return Terms(
        terms.row, 0 * terms.term, terms.weight * logs, lambda beliefs, _: np.ones((len(beliefs), 1))
    )


def _over_tendencies(parts: Sequence[tuple[list[Array], Callable | None]], tendency: Array) -> Expansion:
    """From each part's arguments (points, batch, terms, variants) and its `Latent.log_probability`.

    A part without that follows no tendency, and its one argument is its log probability.
    """
    ends = np.cumsum([own[0].shape[2] for own, _ in parts])
    points, size, _, count = parts[0][0][0].shape
    arguments = np.zeros((points, size, ends[-1], count, max(len(own) for own, _ in parts)))
    logs, derivatives = np.empty((size, ends[-1], count, len(tendency))), []
    for (own, log_probability), start, end in zip(parts, [0, *ends], ends, strict=False):
        for index, argument in enumerate(own):
            arguments[:, :, start:end, :, index] = argument
        location, *others = (argument[0, ..., None] for argument in own)
        if log_probability:
            logs[:, start:end], slopes = log_probability(location + others[0] * tendency, *others[1:])
            derivatives.append((slice(start, end), slopes))
        else:
            logs[:, start:end] = location

    def partials() -> list[Array]:
        found = [np.ones(logs.shape), *(np.zeros(logs.shape) for _ in range(arguments.shape[-1] - 2))]
        for terms, slopes in derivatives:
            for whole, own in zip(found, slopes(), strict=False):
                whole[:, terms] = own
        return [found[0], found[0] * tendency, *found[1:]]

    return Expansion(logs.reshape(size, ends[-1], -1), arguments, partials)
