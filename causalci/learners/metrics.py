"""Scores of held-out predictions, each a function of (actual, predicted)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


def rmse(actual: np.ndarray, predicted: np.ndarray) -> float:
    errors = (actual - predicted).ravel()
    return float(np.sqrt(errors @ errors / len(errors)))


def log_loss(classes: np.ndarray, probabilities: np.ndarray) -> float:
    return float(-np.log(probabilities[np.arange(len(classes)), classes].clip(1e-15)).mean())


def kappa(classes: np.ndarray, probabilities: np.ndarray) -> float:
    """Cohen's kappa of the likeliest class."""
    guesses, levels = probabilities.argmax(axis=1), probabilities.shape[1]
    chance = np.bincount(classes, minlength=levels) @ np.bincount(guesses, minlength=levels)
    chance = chance / len(classes) ** 2
    return float(((guesses == classes).mean() - chance) / (1 - chance)) if chance < 1 else 0.0


class Metric(NamedTuple):
    name: str
    score: Callable[[np.ndarray, np.ndarray], float]
    tail: str  # where good scores lie
    on_classes: bool


METRICS = {
    "rmse": Metric("RMSE", rmse, "left", False),
    "log_loss": Metric("log loss", log_loss, "left", True),
    "kappa": Metric("kappa", kappa, "right", True),
}
