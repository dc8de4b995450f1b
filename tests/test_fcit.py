import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVR

import causalci as cc
from causalci.errors import InputError
from causalci.simulation.independence import FAMILIES, ci_problem


def vectors(n, seed=0, effect=0.0):
    rng = np.random.default_rng(seed)
    z, ex, ey = rng.normal(size=(3, n, 2))
    x = z @ rng.normal(size=(2, 2)) + ex
    return x, z @ rng.normal(size=(2, 2)) + ey + effect * ex[:, ::-1], z


def test_level_over_every_family():
    problems = [(f, 200, dz, False, seed) for f in FAMILIES for dz in (1, 4) for seed in range(6)]
    pvalues = np.array([cc.FCIT().test(*ci_problem(*p), p[-1]).pvalue for p in problems])
    for alpha in 0.05, 0.01:
        assert (pvalues <= alpha).sum() <= stats.binom.isf(1e-3, len(pvalues), alpha)


def test_power_beats_the_textbook_form():
    problems = [ci_problem("linear", 300, 3, True, seed) for seed in range(30)]
    ours, textbook = (
        sum(test.test(*problem).rejects() for problem in problems)
        for test in (cc.FCIT(), cc.FCIT.textbook())
    )
    assert ours >= max(stats.binom.ppf(1e-3, 30, 0.85), 1.5 * textbook)


def test_uncorrected_splits_reject_too_often():
    problems = [vectors(150, seed) for seed in range(50)]
    corrected, plain = (
        sum(cc.FCIT(correction=flag).test(*problem).rejects() for problem in problems)
        for flag in (True, False)
    )
    assert corrected <= stats.binom.isf(1e-3, 50, 0.05) < plain


def test_statistic_and_both_pvalues():
    result = cc.FCIT(n_splits=12).test(*vectors(400, effect=0.2))
    assert result.pvalue == pytest.approx(stats.t.sf(result.statistic, 11))
    two_sided = 2 * stats.t.sf(abs(result.statistic), 11)
    assert result.details["two_sided_pvalue"] == pytest.approx(two_sided)
    assert json.loads(json.dumps(result.details)) == result.details


def test_textbook_form_agrees_with_hyppo():
    conditional = pytest.importorskip("hyppo.conditional")
    from joblib import parallel_config

    data = vectors(1500, effect=2)
    with parallel_config(backend="sequential"):
        theirs = conditional.FCIT().test(*data)
    ours = cc.FCIT.textbook().test(*data)
    assert ours.distribution == ("t", 7)
    assert max(ours.pvalue, theirs.pvalue) < 1e-3


@pytest.mark.parametrize(
    "test",
    [cc.FCIT(), cc.FCIT(reduced="refit"), cc.FCIT(tune=True), cc.FCIT.textbook()],
    ids=["default", "refit", "tuned", "textbook"],
)
def test_vectors_categories_and_no_z(test):
    x, y, z = vectors(800, effect=3)
    labels = pd.qcut(x[:, 0], 3, labels=list("abc"))
    for data in (x, y, z), (x, y), (labels, y, z), (y, labels, z), (labels, y[:, 1] > 0):
        assert test.test(*data).pvalue < 0.01


def test_other_learners():
    x, y, z = vectors(300, effect=2)
    assert cc.FCIT(SVR(), n_splits=6).test(x, y, z).rejects()
    assert cc.FCIT(LogisticRegression(), n_splits=6).test(x, y[:, 0] > 0, z).rejects()


def test_estimator_keeps_its_own_settings_through_tuning():
    seen = []

    class Spy(RegressorMixin, BaseEstimator):
        def __init__(self, offset=0, tag=None, random_state=None):
            self.offset, self.tag, self.random_state = offset, tag, random_state

        def fit(self, features, target):
            seen.append((self.tag, self.random_state, self.offset, len(target)))

        def predict(self, features):
            return np.full(len(features), self.offset)

    x, y, z = vectors(100)
    test = cc.FCIT(Spy(9, "kept", 7), tune={"offset": [5, 0]}, n_splits=4, test_share=0.2)
    result = test.test(x, y[:, 0], z)
    # Six fits to tune and four to test, each for the outcome's level and for its size.
    assert [entry[:2] for entry in seen] == [("kept", 7)] * 20
    assert seen[-8:] == [("kept", 7, 0, 80)] * 8
    assert (result.statistic, result.pvalue) == (pytest.approx(0, abs=1e-5), pytest.approx(0.5))
    with pytest.raises(InputError, match="predicted NaN"):
        cc.FCIT(Spy(np.nan)).test(x, y, z)


def test_textbook_outcome_is_the_discrete_or_narrower_side():
    x, y, z = vectors(200)
    assert cc.FCIT.textbook().test(x[:, 0], y, z).y == ("x",)
    assert cc.FCIT.textbook().test(x > 0, y[:, 0], z).y == ("x0", "x1")
    assert cc.FCIT.textbook().test(x, y, z).y == ("y0", "y1")


def test_perfect_fits_and_repeated_columns():
    flag = np.arange(200) % 2
    assert cc.FCIT.textbook().test(flag, flag).pvalue < 1e-6
    assert cc.FCIT.textbook().test(flag, flag, flag).pvalue == 0.5
    x, y, z = vectors(300, effect=1)
    assert cc.FCIT().test(np.c_[x, z[:, 0]], np.c_[y, z[:, 0]], z).pvalue < 0.01


def test_same_answer_for_any_workers_and_units():
    x, y, z = vectors(4000, effect=0.05)
    first = cc.FCIT(n_jobs=2).test(x, y, z)
    second = pickle.loads(pickle.dumps(cc.FCIT(n_jobs=1))).test(x * 50 + 1e4, y / 7, z * [1e-4, 9])
    assert first.statistic == pytest.approx(second.statistic, rel=1e-3)
    assert first.statistic == cc.FCIT(n_jobs=1).test(x, y, z).statistic
    assert first.statistic != cc.FCIT().test(x, y, z, random_state=1).statistic


@pytest.mark.parametrize("test", ["fcit", "cci"])
def test_pc_keeps_edges_that_show_in_one_direction_only(test):
    a, b, noise, other = np.random.default_rng(0).normal(size=(4, 400))
    c = a**2 + np.abs(b) * 2 + 0.5 * noise
    graph = cc.PC(test).fit(pd.DataFrame({"a": a, "b": b, "c": c, "d": c + other})).graph_
    assert graph.directed_edges == {("a", "c"), ("b", "c"), ("c", "d")}


@pytest.mark.parametrize(
    "settings", [{"n_splits": 1}, {"test_share": 0}, {"reduced": "none"}, {"correction": "yes"}]
)
def test_bad_parameters_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        cc.FCIT(**settings).test(*vectors(50))


def test_fewest_rows():
    assert 0 < cc.FCIT().test(*vectors(22)).pvalue <= 1
    with pytest.raises(InputError, match="Too few rows"):
        cc.FCIT().test(*vectors(21))
