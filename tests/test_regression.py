"""The adaptive regression and its kernels, against plain least squares."""

import numpy as np
import pytest

from causalci.numerics.products import all_pairs, product_covariance, product_moments
from causalci.numerics.ranks import order
from causalci.regression.adaptive import AdaptiveRegression
from causalci.regression.design import Design
from causalci.regression.dictionary import axis_of
from causalci.regression.pursuit import RidgeFinder
from causalci.regression.ridge import ridge_residuals
from causalci.regression.screens import best_split, product_scores, sharpest_jump
from causalci.table.table import Column


def written_out(axis):
    left, right = (axis.terms[:, axis.cell.astype(int) + step] for step in (0, 1))
    return left + axis.place * (right - left)


def plain_selection(terms, target, hurdle):
    def error(chosen):
        design = np.vstack([np.ones(len(target)), terms[chosen]]).T
        return target - design @ np.linalg.lstsq(design, target)[0]

    chosen = []
    while True:
        now = error(chosen) @ error(chosen)
        errors = [error([*chosen, t]) @ error([*chosen, t]) for t in range(len(terms))]
        if (now - min(errors)) * (len(target) - len(chosen) - 1) / now <= hurdle:
            return chosen, error(chosen)
        chosen.append(int(np.argmin(errors)))


@pytest.mark.parametrize("seed", range(3))
def test_selection_matches_plain_forward_selection(seed):
    rng = np.random.default_rng(seed)
    a, b, line, noise = rng.normal(size=(4, 250))
    group = rng.integers(4, size=250).astype(float)
    axes = [axis_of(Column("", *column)) for column in [(a,), (np.exp(b),), (group, 4)]]
    design = Design(250, axes)
    design.add_line(line)
    target = np.sin(2 * a) + b + (group == 2) + line + 0.5 * noise
    terms = np.vstack([*map(written_out, axes), line.astype(np.float32)])
    chosen, expected = plain_selection(terms, target, 6.5)
    assert design.fit(target[None], 1, 6.5)[0] == pytest.approx(expected, abs=1e-6)
    assert design.chosen.tolist() == chosen


def test_insisting_on_slopes_gives_least_squares_even_with_a_copy():
    rng = np.random.default_rng(0)
    z, target = rng.normal(size=(2, 200)), rng.normal(size=200)
    design = Design(200, [axis_of(Column("", row)) for row in (*z, z[0])])
    design.insist([0, 1, 2])
    inputs = np.vstack([np.ones(200), z]).T
    expected = target - inputs @ np.linalg.lstsq(inputs, target)[0]
    assert design.fit(target[None], 1, np.inf)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "signal",
    [
        lambda z: np.sin(2 * z[0]) + z[1] ** 2,
        lambda z: 2.0 * (z[0] > 0.3) * (z[1] < 0.5),
        lambda z: z[0] * z[1],
        lambda z: np.maximum(z[0], z[1]),
        lambda z: np.cos(z.sum(axis=0)),
    ],
    ids=["curves", "thresholds", "product", "crease", "index"],
)
def test_the_regression_leaves_little_but_noise(signal):
    rng = np.random.default_rng(1)
    z, noise = rng.normal(size=(3, 2000)), 0.3 * rng.normal(size=2000)
    left = AdaptiveRegression([Column("", row) for row in z]).fit((signal(z) + noise)[None], 1)[0]
    assert np.var(left - noise) < 0.03 * np.var(signal(z))


def test_the_screens_match_their_definitions():
    rng = np.random.default_rng(2)
    values, residuals = rng.normal(size=1500), rng.normal(size=(3, 1500))
    residuals -= residuals.mean(axis=1, keepdims=True)
    rows, single = order(Column("", values)), residuals.astype(np.float32)
    assert rows.tolist() == np.argsort(values).tolist()

    below, sums = np.arange(1, 1500), residuals[:, rows].cumsum(axis=1)[:, :-1]
    gains = ((sums**2).sum(axis=0) * 1500 / (below * (1500 - below)))[2:-2]
    found = best_split(0 * residuals, residuals, np.full(3, 1500.0), rows, values, values < np.inf)
    assert found[:2] == pytest.approx((gains.max(), values[rows[2 + gains.argmax()]]))

    windows = np.lib.stride_tricks.sliding_window_view(residuals[:, rows], 20, axis=1).sum(axis=2)
    jumps = ((windows[:, 20:] - windows[:, :-20]) ** 2).sum(axis=0) / 40
    expected = jumps.max(), values[rows[jumps.argmax() + 19]]
    assert sharpest_jump(single, rows, values, 20) == pytest.approx(expected, rel=1e-3)

    factors = rng.normal(size=(3, 1500)).astype(np.float32)
    scores, product = product_scores(single, factors, np.array([0, 0, 1])), factors[0] * factors[2]
    assert scores[0, 1] == 0
    assert scores[0, 2] == pytest.approx(
        ((single @ product) ** 2).sum() / (product @ product), 1e-3
    )


def test_pursuit_finds_the_direction_of_a_ridge():
    z = np.random.default_rng(3).normal(size=(4, 1500))
    index = np.array([1, -2, 0, 1]) @ z
    found = RidgeFinder(z).find(np.abs(index))[0][0]
    assert abs(np.corrcoef(found, index)[0, 1]) > 0.999


def test_ridge_regression_in_blocks_matches_the_formula():
    rng = np.random.default_rng(4)
    features, targets = rng.normal(size=(6, 1300)), rng.normal(size=(2, 1300))
    centred = features - features.mean(axis=1, keepdims=True)
    solved = np.linalg.solve(centred @ centred.T + 50 * np.eye(6), centred)
    residuals, used = ridge_residuals(features, targets, 50.0, False)
    assert residuals == pytest.approx(targets - targets @ centred.T @ solved)
    assert used == pytest.approx(np.vdot(solved, centred))


def test_moments_of_products_match_the_products():
    features, pairs = np.random.default_rng(5).normal(size=(5, 700)), all_pairs(2, 5)
    products = features[pairs].prod(axis=1)
    means, moments = product_moments(features, pairs)
    assert means == pytest.approx(products.mean(axis=1))
    assert moments == pytest.approx(products @ products.T / 700, abs=1e-5)
    for negligible in 0.0, 1e-9:
        weights = np.linalg.eigvalsh(product_covariance(features[:2], features[2:], negligible))
        assert weights[-6:] == pytest.approx(np.linalg.eigvalsh(700 * moments), rel=1e-4)
