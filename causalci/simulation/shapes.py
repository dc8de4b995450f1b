"""The nonlinear functions that simulated problems are made of."""

from collections.abc import Callable, Sequence

import numpy as np

Shape = Callable[[np.ndarray], np.ndarray]

SHAPES: tuple[Shape, ...] = (
    np.square,
    np.tanh,
    lambda v: np.abs(v) ** 1.5,
    lambda v: np.sin(2 * v),
    lambda v: v,
)


def unit(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1.0)


def pick(options: Sequence[Shape], rng: np.random.Generator) -> Shape:
    return options[int(rng.integers(len(options)))]
