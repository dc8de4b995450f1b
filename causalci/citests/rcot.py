"""RCoT and RCIT (Strobl, Zhang and Visweswaran 2019): kernel tests on random Fourier features."""

from typing import ClassVar

import numpy as np
from scipy.special import chdtrc

from causalci import parameters
from causalci.citests.resampling import ResamplingTest, block_for, permutations
from causalci.citests.result import CIResult
from causalci.numerics.chisquare_sum import weighted_tail
from causalci.numerics.kernels import fourier_features, median_distance, unit_variance
from causalci.numerics.products import (
    all_pairs,
    floor_variances,
    indicator_variances,
    product_moments,
)
from causalci.regression.ridge import ridge_residuals
from causalci.regression.shuffling import conditional_shuffle
from causalci.regression.whitening import whiten
from causalci.table.sample import Sample, numeric_matrix

NULLS = ("lpb4", "hbe", "gamma", "chi2", "permutation")
TEXTBOOK_RIDGE = 1e-10  # on the features' covariance
PENALTY = 30.0  # on their sums of squares, once prewhitening has done most of the work
MAX_PLAIN = 12  # a side with more rows than this is seen through its Fourier features alone


class RCoT(ResamplingTest):
    """The randomised conditional correlation test; without z, the randomised independence test.

    Parameters
    ----------
    n_features_z, n_features_xy: Fourier features for z, and for each of x and y.
    bandwidth_rows: how many random rows give the median distance that sets each kernel's width.
    null: "lpb4", "hbe", "gamma", "chi2" or "permutation".
    prewhiten: remove z's effect on x and y first. Off, this is the textbook test.
    """

    name = "rcot"
    assumes = "smooth dependence that does not average out over z"
    cost = "a few milliseconds a test at 1,000 rows; linear in rows"
    _joins_z: ClassVar[bool] = False

    def __init__(
        self,
        n_features_z: int = 100,
        n_features_xy: int = 5,
        bandwidth_rows: int = 200,
        null: str = "lpb4",
        prewhiten: bool = True,
        n_permutations: int = 999,
        early_stop: bool = True,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_features_z = n_features_z
        self.n_features_xy = n_features_xy
        self.bandwidth_rows = bandwidth_rows
        self.null = null
        self.prewhiten = prewhiten
        self.n_permutations = n_permutations
        self.early_stop = early_stop
        self.n_jobs = n_jobs

    @property
    def resamples(self) -> bool:
        return self.null == "permutation"

    def check_parameters(self) -> None:
        super().check_parameters()
        parameters.whole("n_features_z", self.n_features_z, 1, 5000)
        parameters.whole("n_features_xy", self.n_features_xy, 1, 50)
        parameters.whole("bandwidth_rows", self.bandwidth_rows, 2, 10_000)
        parameters.one_of("null", self.null, NULLS)
        parameters.one_of("prewhiten", self.prewhiten, (True, False))

    def max_rows(self) -> int:
        return min(super().max_rows(), 10**9 // (self.n_features_z + 20 * self.n_features_xy))

    def compute(self, sample: Sample, seed: int) -> CIResult:
        n, rng = sample.n, np.random.default_rng(seed)
        z = numeric_matrix(sample.z) if sample.z else np.empty((n, 0))
        joined = z if self._joins_z else z[:, :0]
        if self.prewhiten:
            white = whiten(sample)
            parts = np.split(np.arange(len(white.binary)), [white.split])
            # Shrinking z leaves most of each joint feature to y, however many columns z has.
            beside = z[:, :0], joined * (0.6 / np.sqrt(max(z.shape[1], 1)))
            bounded = white.bounded
            (fx, x_flags), (fy, y_flags) = (
                self._side(bounded[part], white.targets[part], white.binary[part], extra, rng)
                for part, extra in zip(parts, beside)
            )
            raw, flags = np.concatenate([fx, fy]), np.concatenate([x_flags, y_flags])
            features, used = white.remove(raw, len(fx)), float(white.n_terms + 1)
        else:
            fx = unit_variance(self._fourier(numeric_matrix(sample.x), self.n_features_xy, rng))
            y = np.hstack([numeric_matrix(sample.y), joined])
            fy = unit_variance(self._fourier(y, self.n_features_xy, rng))
            features, used, flags = np.concatenate([fx, fy]), 0.0, np.zeros(0, dtype=bool)
        if sample.z:
            fz = self._fourier(z, self.n_features_z, rng)
            penalty = PENALTY if self.prewhiten else TEXTBOOK_RIDGE * (n - 1)
            features, spent = ridge_residuals(fz, features, penalty, standardise=True)
            used += spent * self.prewhiten * 0.5  # a shrunken fit takes less than its trace
        split, scale = len(fx), n / (n - 1) ** 2

        def size(right: np.ndarray) -> float:
            return scale * float(np.square(features[:split] @ right).sum())

        right = np.ascontiguousarray(features[split:].T)
        statistic = size(right)
        if self.resamples:
            shuffle = conditional_shuffle(white, rng).draw if self.prewhiten else None

            def draw(rng: np.random.Generator, count: int) -> np.ndarray:
                donors = shuffle(rng, count) if shuffle else permutations(rng, count, n)
                return (
                    np.array([size(right.take(rows, axis=0)) for rows in donors]) * n / (n - used)
                )

            pvalue, null = self.monte_carlo(statistic, draw, seed, block=block_for(n))
            return CIResult(statistic, pvalue, n, null)

        pairs = all_pairs(split, len(features))
        means, moments = product_moments(features, pairs)
        if flags.any():
            floor_variances(moments, indicator_variances(raw, features, flags), pairs)
        moments *= n / max(n - used, 1)  # in-sample residuals are too small by this
        if self.null != "chi2":
            pvalue, shape = weighted_tail(statistic, np.linalg.eigvalsh(moments), self.null)
            return CIResult(statistic, pvalue, n, None, shape)
        # Near-duplicate features leave directions that hold nothing but a few extreme rows.
        weights, axes = np.linalg.eigh(moments)
        kept = weights > (1e-2 if self.prewhiten else 1e-6) * weights[-1]
        statistic, dof = n * float((means @ axes[:, kept]) ** 2 @ (1 / weights[kept])), kept.sum()
        return CIResult(
            statistic, chdtrc(dof, statistic) if dof else 1.0, n, None, ("chi2", int(dof))
        )

    def _fourier(self, points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return fourier_features(
            points, count, median_distance(points, self.bandwidth_rows, rng), rng
        )

    def _side(
        self,
        residuals: np.ndarray,
        targets: np.ndarray,
        binary: np.ndarray,
        beside: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """One side's features, and which of them are indicators.

        The residuals themselves and their sizes come first, so that no unlucky draw of
        frequencies can miss the plainest kinds of dependence.
        """
        plain = np.where(binary[:, None], targets, residuals)
        rows = [plain, np.abs(plain[~binary]) ** 1.5] if len(plain) <= MAX_PLAIN else []
        features = [unit_variance(np.concatenate(rows))] if rows else []
        if not rows or not binary.all() or beside.size:
            waves = self._fourier(np.hstack([residuals.T, beside]), self.n_features_xy, rng)
            features.append(unit_variance(waves) * (1.4 / np.sqrt(self.n_features_xy)))
        stacked = np.concatenate(features)
        flags = np.zeros(len(stacked), dtype=bool)
        flags[: len(plain)] = binary if rows else False
        return stacked, flags


class RCIT(RCoT):
    """RCoT with z joined to y, which also sees dependence that averages out over z."""

    name = "rcit"
    assumes = "smooth dependence"
    _joins_z = True
