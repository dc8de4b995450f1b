import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import causalci as cc
from causalci.errors import InputError, UntestableError
from causalci.simulation.independence import FAMILIES, ci_problem


def sums(n=300, seed=0, effect=0.0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 2))
    ex, ey = rng.normal(size=(2, n))
    return z.sum(axis=1) + ex, z.sum(axis=1) + ey + effect * ex, z


def quick(*args, **settings):
    return cc.CCI(*args, **{"n_permutations": 19, "n_jobs": 1} | settings)


def most(draws, rate=0.05):
    return stats.binom.isf(1e-3, draws, rate)


def test_level_over_every_family():
    problems = [(f, 200, dz, False, seed) for f in FAMILIES for dz in (1, 4) for seed in range(6)]
    found = [quick().test(*ci_problem(*problem), problem[-1]).rejects() for problem in problems]
    assert sum(found) <= most(len(found))


def test_free_permutation_fails_where_the_default_holds():
    free = quick(prewhiten=False, permutation="free", regressor_params={"n_estimators": 10})
    problems = [ci_problem("strong", 300, 3, False, seed) for seed in range(20)]
    assert sum(free.test(*problem).rejects() for problem in problems) > most(20)
    assert sum(quick().test(*problem).rejects() for problem in problems) <= most(20)


def test_power_for_faint_lines_and_curves():
    found = [quick().test(*ci_problem("linear", 300, 3, True, s), s).rejects() for s in range(40)]
    assert min(sum(found[::2]), sum(found[1::2])) >= stats.binom.ppf(1e-3, 20, 0.8)


def test_dependence_whose_sign_changes_with_z():
    x, y, z = sums(800)
    assert quick().test(x, y + (x - z.sum(axis=1)) * z[:, 0], z).rejects()


def test_summary_and_plots(tmp_path):
    x, y, z = sums(effect=1)
    data = pd.DataFrame({"a": y, "x": x, "z1": z[:, 0], "z2": z[:, 1]})
    result = cc.CCI().test_formula("a ~ x | z1 + z2", data)
    assert (len(result.null), result.pvalue) == (160, 1 / 161)
    for part in "forest", "a ~ x | z1 + z2", "160", "RMSE", "left", "subsample share":
        assert part in result.summary()
    assert json.loads(json.dumps(result.details)) == result.details
    assert result.plot(tmp_path / "null.png").get_xlabel() == "RMSE"
    ax = quick().qqplot("a ~ x | z1 + z2", data, n_repeats=3, path=tmp_path / "qq.png")
    assert list(ax.lines[1].get_ydata()) == [0.05] * 3
    assert len(set(quick().qqplot(*sums(), n_repeats=6, ax=ax).lines[-1].get_ydata())) > 1


def test_early_stop_keeps_a_prefix_of_the_draws():
    for seed in range(3):
        short, full = (cc.CCI(early_stop=flag).test(*sums(seed=seed)) for flag in (True, False))
        assert len(full.null) == 160
        assert (short.null == full.null[: len(short.null)]).all()
        assert len(short.null) < 160 or full.pvalue < 0.1


@pytest.mark.parametrize("regressor", ["forest", "tree", "svm", "knn", "xgboost"])
def test_named_learners_find_dependence_with_or_without_z(regressor):
    if regressor == "xgboost":
        pytest.importorskip("xgboost")
    x, y, z = sums(150, effect=3)
    test = quick(regressor, n_splits=1, n_permutations=9)
    assert test.test(x, y, z).pvalue == 0.1
    assert test.test(x, pd.qcut(y, 3)).pvalue == 0.1


@pytest.mark.parametrize(
    ("regressor", "params"),
    [
        ("forest", {"n_estimators": 3}),
        ("forest", {"max_depth": 5}),
        ("forest", {"bootstrap": True}),
        ("svm", {"C": 9.0}),
        ("knn", {"n_neighbors": 3}),
        ("xgboost", {"learning_rate": 0.5}),
        (LinearRegression(), {"fit_intercept": False}),
    ],
    ids=str,
)
def test_hyperparameters_reach_the_learner(regressor, params):
    if regressor == "xgboost":
        pytest.importorskip("xgboost")
    plain, changed = (quick(regressor, p, n_permutations=1).test(*sums()) for p in (None, params))
    assert plain.statistic != changed.statistic
    one_point = {name: [value] for name, value in params.items()}
    tuned = quick(regressor, tune=one_point, n_permutations=1).test(*sums())
    assert tuned.statistic == changed.statistic


def test_tuning_keeps_rows_of_its_own():
    grid = {"min_samples_leaf": [500, 10]}
    result = quick(tune=grid).test(*sums(600, effect=2))
    assert result.details["tuned"] == "{'min_samples_leaf': 10}"
    assert result.details["subsample_share"] == 0.75
    assert "max_depth" in quick(tune=True).test(*sums()).details["tuned"]


@pytest.mark.parametrize("prewhiten", [True, False])
@pytest.mark.parametrize(
    ("settings", "metric", "tail"),
    [
        ({}, "log loss", "left"),
        ({"metric": "kappa"}, "kappa", "right"),
        ({"metric": "rmse"}, "RMSE", "left"),
        ({"regressor": LogisticRegression()}, "log loss", "left"),
        ({"regressor": RidgeClassifier()}, "kappa", "right"),
    ],
    ids=str,
)
def test_categorical_outcomes(settings, metric, tail, prewhiten):
    x, y, z = sums(effect=4)
    params = None if "regressor" in settings else {"n_estimators": 8}
    test = quick(**settings, regressor_params=params, prewhiten=prewhiten, n_permutations=4)
    for outcome in pd.qcut(y, 4, labels=list("abcd")), np.where(y > 0, "yes", "no"):
        result = test.test(x, outcome, z)
        assert (result.details["metric"], result.details["tail"]) == (metric, tail)
        assert result.pvalue == 0.2


def test_whole_numbers_are_classes_on_request():
    x, y, z = sums(effect=4)
    assert quick().test(x, (y > 0) + 1, z).details["metric"] == "RMSE"
    assert quick(metric="kappa").test(x, (y > 0) + 1, z).rejects()
    with pytest.raises(InputError, match="at most 20 values"):
        quick(metric="kappa").test(x, y, z)


def test_custom_metric_uses_its_tail():
    def absolute_error(actual, predicted):
        return np.abs(actual - predicted).mean()

    left, right = (
        quick(metric=absolute_error, tail=tail).test(*sums(effect=1)) for tail in ("left", "right")
    )
    assert (left.pvalue, right.pvalue, left.details["metric"]) == (0.05, 1.0, "absolute_error")
    with pytest.raises(InputError, match="not a finite number"):
        quick(metric=lambda actual, predicted: np.nan, tail="left").test(*sums())


def test_parametric_pvalues():
    test = quick(parametric=True, n_permutations=40)
    assert test.test(*sums(effect=1)).pvalue < 1e-4
    assert test.resolving(1e-6) is test
    results = [test.test(*sums(100, seed), seed) for seed in range(60)]
    assert all(len(result.null) == 40 for result in results)
    assert sum(result.rejects() for result in results) <= most(60)


def test_subsampling():
    def share(n, **settings):
        return quick(n_permutations=1, **settings).test(*sums(n)).details["subsample_share"]

    assert share(5000) == 1
    assert share(20_000) == pytest.approx(0.25**0.75, abs=1e-4)
    assert share(5000, regressor=LinearRegression()) == 1382 / 5000
    assert share(1000, subsample=0.3) == share(1000, subsample=0.3, paired=False) == 0.3
    assert share(6000, subsample=None) == 1


def test_textbook_rmse_is_in_the_outcomes_units_and_uses_the_features():
    rng = np.random.default_rng(0)
    x, a, b, noise = rng.normal(size=(4, 600))
    data = x, 100 * (a**3 + 3 * a * b + noise), np.c_[a, b]

    def rmse(**settings):
        test = cc.CCI.textbook(regressor=LinearRegression(), n_permutations=1, **settings)
        return test.test(*data).statistic

    assert rmse() == pytest.approx(100, rel=0.15)
    assert min(rmse(degree=2), rmse(interactions=False)) > 200


def test_category_permutation_shuffles_within_categories():
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=200)
    data = group * 1.0, group + rng.normal(size=200), pd.Categorical(group)
    settings = {"regressor": "knn", "prewhiten": False, "n_permutations": 5}
    for permutation, moved in ("categories", False), ("local", False), ("free", True):
        result = quick(permutation=permutation, **settings).test(*data)
        assert (result.null != result.statistic).any() == moved


def test_directions():
    rng = np.random.default_rng(0)
    z, cause, noise = rng.normal(size=(3, 400))
    data = pd.DataFrame({"cause": cause, "effect": cause**2 + 3 * z + noise, "z": z})

    def run(direction):
        return quick(direction=direction).test_formula("cause ~ effect | z", data)

    assert run("auto").y == run("forward").y == ("cause",)
    assert run("reverse").y == run("predictable").y == ("effect",)
    assert run("both").pvalue == 0.05
    oracles = (cc.Oracle(data, quick(), random_state=seed) for seed in range(6))
    assert {oracle("cause", "effect", ["z"]) for oracle in oracles} == {0.05}


def test_an_outcome_that_z_determines():
    x, _, z = sums()
    data = pd.DataFrame({"x": x, "y": pd.Categorical((z > 0) @ [1, 2]), "a": z[:, 0], "b": z[:, 1]})
    data[["a", "b"]] = data[["a", "b"]].apply(np.floor)
    result = quick().test_formula("y ~ x | a + b", data)
    assert result.pvalue == 1
    assert "determined" in result.summary()
    assert quick().test_formula("y ~ x | a", data).rejects()
    with pytest.raises(UntestableError):
        cc.Oracle(data, quick())("x", "y", ["a", "b"])


@pytest.mark.parametrize("prewhiten", [True, False])
def test_same_answer_for_any_workers_units_and_labels(prewhiten):
    x, y, z = sums()
    group = np.digitize(z[:, 1], [-0.5, 0.5])
    test = cc.CCI("forest", {"n_estimators": 2}, 60, prewhiten=prewhiten, early_stop=False)
    first = test.test(x, y, pd.DataFrame({"a": z[:, 0], "g": np.array(list("pqr"))[group]}))
    other = pickle.loads(pickle.dumps(test)).set_params(n_jobs=1)
    relabelled = pd.DataFrame({"a": z[:, 0] * 1e-3, "g": np.array(list("zay"))[group]})
    second = other.test(x * 40 + 1e4, y * 8 - 3, relabelled)
    assert first.pvalue == second.pvalue
    assert first.null * (1 if prewhiten else 8) == pytest.approx(second.null)


@pytest.mark.parametrize(
    "regressor", ["forest", "svm", make_pipeline(StandardScaler(), ExtraTreesRegressor(2))], ids=str
)
def test_global_generator_and_estimator_are_left_alone(regressor):
    def state():
        return pickle.dumps((np.random.get_state(), regressor))  # noqa: NPY002

    before, test = state(), quick(regressor, n_permutations=2)
    assert test.test(*sums(80)).statistic == test.test(*sums(80)).statistic
    assert state() == before


def test_disk_cache_returns_the_same_result(tmp_path):
    data = dict(zip("xy", sums()))
    first, again = (cc.Oracle(data, quick(), tmp_path / "run.db") for _ in range(2))
    assert first.test("y ~ x") == again.test("y ~ x")
    assert again.cache_info().misses == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regressor": "rf"}, "regressor must be"),
        ({"regressor": LinearRegression}, "instance"),
        ({"regressor_params": {"max_dept": 2}}, "Did you mean 'max_depth'"),
        ({"regressor_params": {"max_bins": 300}}, "max_bins"),
        ({"regressor_params": {"min_samples_leaf": 1.5}}, "min_samples_leaf"),
        ({"regressor_params": [1]}, "regressor_params"),
        ({"regressor": "svm", "tune": {"depth": [1]}}, "Unknown hyperparameter"),
        ({"regressor": LinearRegression(), "tune": True}, "no built-in grid"),
        ({"tune": {"max_depth": 3}}, "tune must be"),
        ({"metric": "r2"}, "metric must be"),
        ({"metric": np.dot}, "tail must be"),
        ({"metric": "kappa", "tail": "left"}, "Leave tail unset"),
        ({"subsample": 2}, "subsample"),
        ({"test_share": 1}, "test_share"),
        ({"parametric": True, "n_permutations": 5}, "at least 10"),
        ({"permutation": "block"}, "permutation"),
        ({"direction": "up"}, "direction"),
    ],
)
def test_bad_parameters_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        cc.CCI(**settings).test(*sums(50))
