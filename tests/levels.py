"""Bounds for tests of a rejection rate, from the binomial error alone."""

import numpy as np
from scipy.stats import binom

RISK = 1e-3  # that a sound method fails one assertion


def holds_level(pvalues, alpha=0.05, rate=None):
    """Whether the rejections at `alpha` are no more than a true rate of `rate` allows."""
    rejections = np.sum(np.asarray(pvalues) <= alpha)
    return rejections <= binom.isf(RISK, len(pvalues), rate or alpha)


def reaches(outcomes, rate):
    """Whether the successes are no fewer than a true rate of `rate` allows."""
    return np.sum(outcomes) >= binom.ppf(RISK, len(outcomes), rate)
