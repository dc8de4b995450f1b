"""The default test: covariances between features of the adaptive regression's residuals."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from causalci.citests.base import CITest
from causalci.citests.result import CIResult
from causalci.numerics.chisquare_sum import spliced_tail
from causalci.numerics.jit import summing_kernel
from causalci.numerics.products import (
    all_pairs,
    floor_variances,
    indicator_variances,
    product_moments,
)
from causalci.numerics.ranks import mid_ranks, normal_scores
from causalci.regression.whitening import Whitened, is_discrete, whiten
from causalci.table.sample import Sample
from causalci.table.table import Column

# A number's features: the residual, its size, and an odd and an even wave.
FEATURE_WEIGHTS = (1.0, 0.85, 0.3, 0.25)
BOTH_SIZES_WEIGHT = 0.5
GATE_WEIGHT = 0.7
# A second look, at cosines of the ranks, gets this share of the level unless the first settles it.
WAVES, CURVE_SHARE, SETTLED = (2, 3, 5), 0.04, 1e-6


class Adaptive(CITest):
    """Removes z's effect with a regression that finds its own terms, then compares what is left.

    It sees dependence in the mean, the spread and the shape of x and y, and dependence whose sign
    changes with z. It draws no random numbers and has nothing to tune.
    """

    name = "adaptive"
    assumes = "z acts through curves, thresholds, pairwise interactions or a few indices"
    cost = "under a millisecond a test at 1,000 rows; linear in rows"

    def compute(self, sample: Sample, seed: int) -> CIResult:
        n, white = sample.n, whiten(sample)
        binary = tuple(white.binary.tolist())
        split, pairs, weights, flags = _plan(binary, white.split, len(sample.z))
        raw = np.empty((len(flags), n))
        _fill_features(white.scaled, white.targets, white.binary, raw)
        features = white.remove(raw, split)
        variances = indicator_variances(raw, features, flags) if any(binary) else None
        means_of = features[[0, split]], None if variances is None else variances[[0, split]]
        if sample.z:
            # Weighting the first product by functions of z catches dependence that changes sign.
            gates = np.empty((len(sample.z) + 2, n))
            gates[2:] = [column.derived(_gate) for column in sample.z]
            _fill_fitted_gates(white.targets, white.residuals, white.split, gates)
            if variances is not None:
                variances = np.concatenate([variances, gates**2 * variances[0]])
            gates *= features[0]
            features = np.concatenate([features, gates])
        details: dict[str, Any] = {"regression_terms": white.n_terms}
        statistic, pvalue, null = _combine(features, pairs, weights, variances, white.n_terms)
        pvalue /= 1 - CURVE_SHARE * (1 - pvalue)  # Bonferroni's correction, fading towards 1
        if pvalue > SETTLED:
            details["curve_pvalue"] = curves = _curve_pvalue(sample, white, *means_of)
            pvalue = min(pvalue, curves / CURVE_SHARE)
        return CIResult(statistic, pvalue, n, None, null, details)


def _combine(
    features: np.ndarray,
    pairs: np.ndarray,
    weights: np.ndarray,
    variances: np.ndarray | None,
    n_terms: int,
) -> tuple[float, float, tuple[Any, ...]]:
    """The weighted sum of the squared covariances of these pairs, its p-value and its null."""
    n = features.shape[1]
    means, moments = product_moments(features, pairs)
    if variances is not None:
        floor_variances(moments, variances, pairs)
    inflation = n / (n - n_terms - 1)  # in-sample residuals are too small by this
    statistic, *power_sums = _weighted_sums(means, moments, weights, n, inflation)
    return statistic, *spliced_tail(statistic, *power_sums)


def _curve_pvalue(
    sample: Sample, white: Whitened, residuals: np.ndarray, variances: np.ndarray | None
) -> float:
    """Whether a wavy function of one side, as it stands, moves the other side's mean.

    A residual no longer says where on such a curve its row lies, so its features miss this.
    """
    sides = [
        (other, side[0].derived(_waves))
        for other, side in ((1, sample.x), (0, sample.y))
        if len(side) == 1 and not side[0].levels and not is_discrete(side[0])
    ]
    if not sides:
        return 1.0
    waves = white.remove(np.concatenate([waves for _, waves in sides], dtype=float), len(WAVES))
    pairs = np.array([(sides[k // len(WAVES)][0], 2 + k) for k in range(len(waves))])
    if variances is not None:
        variances = np.concatenate([variances, waves**2])
    weights = 1 / np.sqrt(np.einsum("ij,ij->i", waves, waves) / sample.n + 0.1)
    return _combine(np.concatenate([residuals, waves]), pairs, weights, variances, white.n_terms)[1]


def _waves(column: Column) -> np.ndarray:
    waves = np.cos(np.pi * np.outer(WAVES, mid_ranks(column)).astype(np.float32))
    return np.sqrt(np.float32(2)) * (waves - waves.mean(axis=1, keepdims=True))


@lru_cache(256)
def _plan(
    binary: tuple[bool, ...], x_rows: int, dz: int
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """How many features are x's; the products and their weights; which features are indicators."""
    kinds = [[-1] if flag else [0, 1, 2, 3] for flag in binary]
    split, kind = sum(map(len, kinds[:x_rows])), np.concatenate(kinds)
    pairs = all_pairs(split, len(kind))
    weights = np.take(FEATURE_WEIGHTS, kind.clip(0))[pairs].prod(axis=1)
    weights[(kind[pairs] == 1).all(axis=1)] = BOTH_SIZES_WEIGHT
    if len(pairs) > 400:  # between wide blocks the waves cost more than they find
        pairs, weights = pairs[weights > 0.4], weights[weights > 0.4]
    if dz:
        pairs = np.concatenate([pairs, [(len(kind) + gate, split) for gate in range(dz + 2)]])
        weights = np.concatenate([weights, GATE_WEIGHT * np.array([1, 1] + [dz**-0.25] * dz)])
    return split, pairs, weights, kind < 0


def _gate(column: Column) -> np.ndarray:
    return np.tanh(2 * normal_scores(column)).astype(np.float32)


@summing_kernel
def _fill_fitted_gates(
    targets: np.ndarray, residuals: np.ndarray, split: int, out: np.ndarray
) -> None:
    n = targets.shape[1]
    for side in range(2):
        gate, square = out[side], 1e-12
        for i in range(n):
            gate[i] = targets[side * split, i] - residuals[side * split, i]
            square += gate[i] ** 2
        softness = np.float32(0.4 * square / n + 1e-9)
        for i in range(n):
            value = np.float32(gate[i])
            gate[i] = value / np.sqrt(value * value + softness)


@summing_kernel
def _fill_features(
    scaled: np.ndarray, targets: np.ndarray, binary: np.ndarray, out: np.ndarray
) -> None:
    """Bounded, smooth and standardised, so that neither outliers nor ties can dominate."""
    n, row, single = scaled.shape[1], 0, np.float32
    for r in range(len(binary)):
        if binary[r]:
            for i in range(n):
                out[row, i] = targets[r, i]
            row += 1
            continue
        size = 1e-200
        for i in range(n):
            size += abs(scaled[r, i])
        scale = 0.8 * n / size
        level, spread, odd, even = out[row], out[row + 1], out[row + 2], out[row + 3]
        for i in range(n):
            t = single(scaled[r, i] * scale)
            t /= np.sqrt(single(1) + t * t * single(1 / 12))
            fade = single(1) / (single(1) + t * t * single(0.5))
            fade *= fade
            level[i], spread[i] = t, abs(t) * np.sqrt(abs(t))
            odd[i] = t * (single(1) - t * t * single(0.9)) * fade
            even[i] = (single(1) - t * t * (single(4.2) - single(1.5) * t * t)) * fade * fade
        for _ in range(4):
            feature, total, square = out[row], 0.0, 0.0
            for i in range(n):
                total += feature[i]
                square += feature[i] ** 2
            mean, variance = total / n, square / n - (total / n) ** 2
            scale = 1 / math.sqrt(variance) if variance > 1e-8 else 0.0
            for i in range(n):
                feature[i] = (feature[i] - mean) * scale
            row += 1


@summing_kernel
def _weighted_sums(
    means: np.ndarray, moments: np.ndarray, weights: np.ndarray, n: int, inflation: float
) -> tuple[float, float, float, float]:
    """The statistic, and the traces of the first three powers of its covariance."""
    count, statistic, c1, c2, c3 = len(means), 0.0, 0.0, 0.0, 0.0
    for a in range(count):
        statistic += n * (weights[a] * means[a]) ** 2
        for b in range(count):
            moments[a, b] *= weights[a] * weights[b] * inflation
    for a in range(count):
        c1 += moments[a, a]
        for b in range(count):
            square = 0.0
            for k in range(count):
                square += moments[a, k] * moments[b, k]
            c2 += moments[a, b] ** 2
            c3 += square * moments[a, b]
    return statistic, c1, c2, c3
