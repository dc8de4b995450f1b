"""The one Monte Carlo engine behind every resampling test."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from typing import Self

import numpy as np

from causalci import parameters
from causalci.citests.base import CITest
from causalci.errors import InputError
from causalci.progress import Progress
from causalci.workers import Workers

# Stopping at a fixed count of exceedances keeps the p-value valid (Besag and Clifford 1991).
STOP_AT = 15
MAX_PERMUTATIONS = 1_000_000
TIE = 1e-7  # statistics this close, relatively, differ only by rounding

# (generator, count) -> that many statistics drawn under the null
Draw = Callable[[np.random.Generator, int], np.ndarray]


class ResamplingTest(CITest):
    """A test whose subclass has the parameters `n_permutations`, `early_stop` and `n_jobs`."""

    n_permutations: int
    early_stop: bool
    n_jobs: int | None

    @property
    def resamples(self) -> bool:
        """Whether, with these parameters, the p-value can be no less than 1 / (draws + 1)."""
        return True

    def check_parameters(self) -> None:
        parameters.whole("n_permutations", self.n_permutations, 1, MAX_PERMUTATIONS)
        parameters.one_of("early_stop", self.early_stop, (True, False))

    def resolving(self, alpha: float) -> Self:
        if not self.resamples or 1 / (self.n_permutations + 1) < alpha:
            return self
        finer = copy(self)
        finer.n_permutations = math.ceil(2 / alpha)
        if finer.n_permutations > MAX_PERMUTATIONS:
            raise InputError(
                f"To reject at alpha = {alpha:g}, {self.label} would need over "
                f"{MAX_PERMUTATIONS:,} permutations a test. Raise alpha, or use the adaptive test."
            )
        return finer

    def monte_carlo(
        self,
        observed: float,
        draw: Draw,
        seed: int,
        tail: str = "right",
        block: int = 128,
        progress: bool = False,
        parallel: bool = True,
    ) -> tuple[float, np.ndarray]:
        """The p-value, (1 + exceedances) / (1 + draws), and the draws.

        `draw` is asked for at most `block` at a time. Each block has its own random stream, so
        the draws do not depend on the workers, and an early stop keeps a prefix of them. Turn
        `parallel` off if `draw` shares out its own work.
        """
        sizes = list(_block_sizes(self.n_permutations, block))
        sign = 1.0 if tail == "right" else -1.0
        drawn: dict[int, np.ndarray] = {}
        exceedances = 0

        def one_block(_: None, number: int) -> tuple[int, np.ndarray]:
            values = np.asarray(draw(np.random.default_rng([seed, number]), sizes[number]), float)
            if np.isnan(values).any() or np.isnan(observed):
                raise FloatingPointError(f"{self.label} computed NaN for a statistic")
            tied = np.abs(values - observed) <= TIE * abs(observed)
            return number, np.where(tied, observed, values)

        def wanted(numbers: range) -> Iterator[int]:
            return (i for i in numbers if not (self.early_stop and exceedances >= STOP_AT))

        alone = int(self.early_stop)  # the first block settles most true nulls
        with Workers(self.n_jobs, local=True) as workers, Progress(progress, "draws") as bar:
            bar.stage(self.label, self.n_permutations)
            for numbers in range(alone), range(alone, len(sizes)):
                in_turn = (one_block(None, number) for number in wanted(numbers))
                blocks = workers.run(one_block, wanted(numbers)) if parallel else in_turn
                for number, values in blocks:
                    drawn[number] = values
                    exceedances += int((sign * values >= sign * observed).sum())
                    bar.advance(len(values))
        null = np.concatenate([drawn[number] for number in range(len(drawn))])
        extreme = np.flatnonzero(sign * null >= sign * observed)
        if self.early_stop and len(extreme) >= STOP_AT:
            null, extreme = null[: extreme[STOP_AT - 1] + 1], extreme[:STOP_AT]
        return (1 + len(extreme)) / (1 + len(null)), null


def _block_sizes(total: int, most: int) -> Iterator[int]:
    size = min(32, most)
    while total > 0:
        yield min(size, total)
        total, size = total - size, min(most, 4 * size)


def permutations(rng: np.random.Generator, count: int, n: int) -> np.ndarray:
    """(count, n) uniform permutations."""
    return rng.permuted(np.tile(np.arange(n, dtype=np.uint32), (count, 1)), axis=1)


def block_for(n: int) -> int:
    """How many permutations of n rows to hold at a time."""
    return max(1, min(128, 2_000_000 // n))
