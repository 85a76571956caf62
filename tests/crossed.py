"""Crossed studies that can be integrated exactly: blocks of people who all answer a few items."""

from dataclasses import replace

import numpy as np
from scipy import special
from studies import numerical_jacobian

from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.expansion import moved_cuts
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.model import Model, RandomTerm
from ordfit.core.likelihood.rows import Groups, Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.likelihood.thresholds import Thresholds

SECOND_EFFECTS = {
    None: RandomTerm(1, True),
    "slope": RandomTerm(2, True),
    "scale": RandomTerm(2, False, 1),
}


def _log_p(model, rows, parameters, shift, log_scale):
    cuts = moved_cuts(cuts_at(model, rows, parameters), np.array([shift, log_scale]))
    return row_terms(model, rows.y, rows.weights, cuts, 0).log_p


def blocks_study(family, link, categories, second=None, shape=(25, 8, 2, 1), sd=1.5, seed=0):
    """`shape` counts blocks, each one's people and items, and answers to an item.

    People have an intercept with this `sd` in logits, and perhaps a `second` effect.
    """
    rng, (block, person, item, _) = np.random.default_rng(seed), np.indices(shape).reshape(4, -1)
    person, item, count = block * shape[1] + person, block * shape[2] + item, len(block)
    x, term = rng.normal(size=(1, count)), SECOND_EFFECTS[second]
    z = np.vstack([np.ones(count), x[0] if second == "slope" else np.ones(count)])
    random = (
        Groups(person.astype(np.int32), z[: term.width], person.max() + 1),
        Groups(item.astype(np.int32), z[:1], item.max() + 1),
    )
    thresholds, terms = Thresholds("flexible", categories - 1), (term, RandomTerm(1, True))
    model = Model(FAMILIES[family], LINKS[link], thresholds, 0, 1, 0, terms)
    rows = Rows(np.zeros(count, np.int32), np.ones(count), x[:0], x, x[:0], None, random)
    unit = np.sqrt((model.link.fixed_variance or 3.3) / 3.3) / (1 + (family == "adjacent"))
    truth = np.zeros(model.size)
    truth[: model.fixed] = unit * np.r_[np.linspace(-3, 3.6, categories + 1)[1:-1], 0.8]
    b = rng.normal(size=(2, random[0].levels))[:, person]
    shift = unit * (sd * b[0] + 0.9 * rng.normal(size=random[1].levels)[item])
    shift += unit * 0.8 * b[1] * x[0] * (second == "slope")
    answers = (replace(rows, y=np.full(count, k, np.int32)) for k in range(categories))
    log_p = [_log_p(model, own, truth, shift, 0.4 * b[1] * (second == "scale")) for own in answers]
    y = (rng.random(count) > np.exp(log_p).cumsum(axis=0)[:-1]).sum(axis=0)
    return model, replace(rows, y=y.astype(np.int32))


def exact_loglik(model, rows, parameters, shape, step=0.3):
    """By the trapezoid rule, over each person given the block's items, and then over those."""
    (blocks, people, items, _), term = shape, model.random[0]
    by_person, by_item = model.covariance_factors(parameters)
    line = np.arange(-5.4, 5.41, step)
    grid = np.array(np.meshgrid(*[line, np.arange(-4.8, 4.9, 0.6)][: term.width]))
    grid = grid.reshape(term.width, -1)
    b = (by_person @ grid)[:, None] * rows.random[0].z[:, :, None]
    shift, log_scale = (b[term.predictors == p].sum(axis=0).ravel() for p in range(2))
    copies = replace(rows, random=()).take(np.repeat(np.arange(len(rows)), grid.shape[1]))
    log_p = [_log_p(model, copies, parameters, shift + by_item.item() * u, log_scale) for u in line]
    chances = np.exp(np.reshape(log_p, (len(line), *shape, -1)).sum(axis=4))
    table = special.softmax(-0.5 * (grid**2).sum(axis=0)) * np.ones((blocks, people, 1, 1))
    for item in range(items - 1):
        own = chances[:, :, :, item].transpose(1, 2, 0, 3)
        table = (table[:, :, :, None] * own[:, :, None]).reshape(blocks, people, -1, grid.shape[1])
    given_items = np.log(table @ chances[:, :, :, -1].transpose(1, 2, 3, 0) + 1e-300).sum(axis=1)
    prior = special.log_softmax(-0.5 * sum(np.meshgrid(*[line**2] * items)).ravel())
    return special.logsumexp(given_items.reshape(blocks, -1) + prior, axis=1).sum()


def distance_from_exact(model, rows, found, shape, **grid):
    """The most that Newton's step on the exact likelihood moves an estimate, in its errors."""
    root = found.covariance.root

    def along(move):
        return exact_loglik(model, rows, found.parameters + root @ move, shape, **grid)

    step = root @ numerical_jacobian(along, np.zeros(root.shape[1]), 1e-3)
    return (np.abs(step) / (np.linalg.norm(root, axis=1) + 1e-9)).max()
