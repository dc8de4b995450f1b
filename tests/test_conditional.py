"""The adaptive test, RCoT, RCIT, KCI, GCM and `check_test`."""

import numpy as np
import pandas as pd
import pytest
from levels import holds_level, reaches
from sklearn.neighbors import KNeighborsRegressor

import causalci as cc
from causalci.citests import rcot
from causalci.citests.registry import BUILT_IN, resolve
from causalci.numerics.chisquare_sum import weighted_tail
from causalci.numerics.kernels import exact_features, gaussian_kernel, low_rank_features
from causalci.simulation.independence import ci_problem

NUMERIC = [name for name in BUILT_IN if name not in ("chi2", "g2")]


def nulls(study):
    return study.pvalues.pvalue[~study.pvalues.dependent]


def test_the_adaptive_test_holds_its_level_on_every_family():
    study = cc.check_test("adaptive", "all", 300, (1, 3), 30, 10)
    assert holds_level(nulls(study))
    assert holds_level(nulls(study), 0.01)
    assert reaches(study.pvalues.pvalue[study.pvalues.dependent] <= 0.05, 0.8)


@pytest.mark.parametrize("name", ["rcot", "rcit", "kci", "gcm"])
def test_the_others_hold_their_level(name):
    study = cc.check_test(name, "core", 300, 2, 25, 6)
    assert holds_level(nulls(study))
    assert reaches(
        study.pvalues.pvalue[study.pvalues.dependent] <= 0.05, 0.7 - 0.2 * (name == "gcm")
    )


@pytest.mark.parametrize("null", rcot.NULLS)
def test_each_null_of_rcot_holds_its_level_and_rejects(null):
    test = cc.RCoT(null=null, n_permutations=99)
    pvalues = [test.test(*ci_problem("additive", 300, 2, False, s), s).pvalue for s in range(80)]
    assert holds_level(pvalues)
    x, y, z = ci_problem("additive", 300, 2, False, 0)
    assert test.test(x, x + y, z).pvalue <= 0.01


@pytest.mark.parametrize("test", [cc.RCoT(), cc.RCIT()], ids=["rcot", "rcit"])
@pytest.mark.parametrize("power", [2, 1.5])
def test_a_common_cause_with_an_even_effect(test, power):
    draws = np.random.default_rng(0).normal(size=(40, 3, 500))
    problems = [(z + 0.3 * a, np.abs(z) ** power + 0.3 * b, z) for z, a, b in draws]
    assert holds_level([test.test(*problem).pvalue for problem in problems])
    assert test.test(*problems[0][:2]).pvalue < 1e-6


def test_the_adaptive_test_sees_a_wavy_effect_of_a_variable_that_z_moves():
    z, a, b = np.random.default_rng(0).normal(size=(3, 1000))
    x = 0.8 * z + 0.6 * a
    assert cc.Adaptive().test(x, 0.6 * np.sin(2 * x) + b, z).pvalue < 1e-4


def test_small_p_values_keep_their_order():
    x, noise, z = np.random.default_rng(0).normal(size=(3, 600))
    pvalues = [cc.Adaptive().test(x, slope * x + noise, z).pvalue for slope in (0.3, 0.6, 1.2)]
    assert pvalues[0] > pvalues[1] > pvalues[2] > 0


@pytest.mark.parametrize("name", NUMERIC)
def test_units_and_shifts_change_nothing(name):
    x, y, z = ci_problem("additive", 150, 2, False, 1)
    test = resolve(name)
    moved = test.test(1000 * x + 1e6, y / 1000, z * [1e-3, 1e3] - 5e4)
    assert moved.pvalue == pytest.approx(test.test(x, y, z).pvalue, abs=0.01)


@pytest.mark.parametrize("name", [name for name in NUMERIC if name != "fisherz"])
def test_categories_work_in_every_role(name):
    rng = np.random.default_rng(0)
    z = rng.integers(3, size=300)
    x = (z + (rng.random(300) < 0.4)) % 3
    y = np.where(rng.random(300) < 0.6, x, rng.integers(3, size=300))
    columns = [pd.Categorical(np.array(list("pqr"))[codes]) for codes in (x, y, z)]
    assert resolve(name).test(*columns).pvalue < 0.02


def test_weighted_chi_squared_tails_match_the_published_formulas():
    weights = np.array([2, 1, 0.5, 0.25, 0.125])
    expected = {
        "lpb4": [0.674217, 0.054054, 0.003078],
        "hbe": [0.652091, 0.056499, 0.002895],
        "gamma": [0.659659, 0.055379, 0.001855],
    }
    for method, tails in expected.items():
        found = [weighted_tail(t, weights, method)[0] for t in (2, 10, 20)]
        assert found == pytest.approx(tails, abs=1e-6)


def test_lpb4_is_always_a_probability():
    rng = np.random.default_rng(0)
    awkward = [np.ones(6), np.array([1, 1e-12, 1e-12, 1e-13]), np.ones(1), np.zeros(5)]
    for weights in awkward + [rng.random(rng.integers(1, 30)) ** 8 for _ in range(60)]:
        for share in 0.0, 0.1, 1.0, 50.0:
            assert 0 <= weighted_tail(share * weights.sum(), weights, "lpb4")[0] <= 1


def test_features_reproduce_the_kernel():
    points = np.random.default_rng(0).normal(size=(120, 2))
    for features in exact_features(points), low_rank_features(points, 1e-10, 120)[0]:
        assert features.T @ features == pytest.approx(gaussian_kernel(points), abs=1e-6)


@pytest.mark.parametrize("n", [240, 500])
def test_low_rank_kci_follows_the_exact_form(n):
    for seed in range(3):
        data = ci_problem("interaction", n, 3, False, seed)
        exact, low = (cc.KCI(method=m).test(*data).pvalue for m in ("exact", "low_rank"))
        assert low == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("dz", [0, 2])
def test_textbook_kci_agrees_with_causal_learn(dz):
    peer = pytest.importorskip("causallearn.utils.KCI.KCI")
    x, y, z = ci_problem("linear", 180, 2, True, 0)
    sides = [x[:, None], y[:, None]] + [z] * bool(dz)
    pvalue, statistic = (peer.KCI_CInd if dz else peer.KCI_UInd)().compute_pvalue(*sides)
    ours = cc.KCI(prewhiten=False).test(*sides)
    assert ours.statistic == pytest.approx(statistic, rel=1e-5)
    assert ours.pvalue == pytest.approx(pvalue, abs=1e-3)


def test_textbook_rcot_agrees_with_causal_learn_on_the_same_features(monkeypatch):
    peer = pytest.importorskip("causallearn.utils.RCIT.RCIT")
    x, y, z = ci_problem("linear", 400, 2, True, 0)

    def features(points, count):
        rng = np.random.default_rng(count)
        points = (points - points.mean(axis=0)) / points.std(axis=0)
        return np.cos(points @ rng.normal(size=(points.shape[1], count)) + rng.uniform(0, 6, count))

    monkeypatch.setattr(rcot, "fourier_features", lambda p, count, *_: features(p, count).T.copy())
    theirs = peer.RCIT("hbe", num_f=12, num_f2=3, rcit=False)
    theirs.random_fourier_features = lambda points, num_f, **_: features(points, num_f)
    statistic = theirs.compute_pvalue(x[:, None], y[:, None], z)[1]
    ours = cc.RCoT(12, 3, null="hbe", prewhiten=False).test(x, y, z)
    assert ours.statistic == pytest.approx(statistic, rel=1e-5)


def test_gcm_is_the_studentised_covariance_of_residuals():
    x, y, z = ci_problem("linear", 200, 2, True, 0)
    design, both = np.column_stack([np.ones(200), z]), np.column_stack([x, y])
    products = (both - design @ np.linalg.lstsq(design, both)[0]).prod(axis=1)
    expected = np.sqrt(198) * products.mean() / products.std()
    assert cc.GCM("linear").test(x, y, z).statistic == pytest.approx(expected, rel=1e-4)
    assert cc.GCM(KNeighborsRegressor(15)).test(x, x + y, z).pvalue < 1e-4


def test_check_test_exposes_a_test_that_rejects_too_often(tmp_path):
    def blind(x, y, z):
        return cc.FisherZ().test(x, y).pvalue

    study = cc.check_test(blind, ["strong", "linear"], dz=1, n_null=20, n_dependent=10)
    assert study.table.false_positive_rate["strong"] > 0.5
    assert study.table.power["strong"] < 0.5
    assert "blind" in str(study)
    study.plot(tmp_path / "study.png")
    assert (tmp_path / "study.png").stat().st_size > 1000


@pytest.mark.parametrize(
    ("test", "name"),
    [
        (cc.RCoT(null="lpb"), "null"),
        (cc.RCoT(n_features_z=0), "n_features_z"),
        (cc.KCI(bandwidth=-1), "bandwidth"),
        (cc.GCM("forest"), "regressor"),
        (cc.CMIknn(k=500), "k is 500"),
        (cc.HSIC(bandwidth=(1, 2, 3)), "bandwidth"),
        (cc.DistanceCorrelation(p=0.5), "p must"),
    ],
)
def test_a_bad_parameter_is_named(test, name):
    with pytest.raises(cc.InputError, match=name):
        test.test(*ci_problem("linear", 50, 1, False, 0))


def test_too_many_rows_are_refused_with_a_way_out():
    x, y = np.random.default_rng(0).normal(size=(2, 30_001))
    for test in cc.CMIknn(), cc.KCI(method="exact"):
        with pytest.raises(cc.InputError, match=r"at most.*adaptive"):
            test.test(x, y)


def test_a_family_is_dropped_only_if_the_test_never_takes_it(monkeypatch):
    class Fussy(cc.CITest):
        def compute(self, sample, seed):
            if seed == 3 or len(sample.z) > 1:
                raise cc.UntestableError("Nothing is left to test.")
            return cc.CIResult(0.0, 0.5, sample.n)

    study = cc.check_test(Fussy(), "linear", dz=1, n_null=20, n_dependent=0)
    assert (len(study.pvalues), study.refused) == (19, {})
    with monkeypatch.context() as patch:  # the untestable draw is then a task of its own
        patch.setattr("causalci.trust.check_test._CHUNK", 1)
        study = cc.check_test(Fussy(), "linear", dz=1, n_null=20, n_dependent=0)
    assert (len(study.pvalues), study.refused) == (19, {})
    with pytest.raises(cc.InputError, match=r"none of these families.*Nothing is left"):
        cc.check_test(Fussy(), "linear", dz=2, n_null=20, n_dependent=0)
