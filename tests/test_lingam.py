"""DirectLiNGAM and its kernels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from levels import holds_level, reaches
from networks import linear_model, total_effects
from scipy.stats import pearsonr
from sklearn.base import clone
from sklearn.linear_model import LassoLarsIC, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import causalci as cc
from causalci.citests.registry import BUILT_IN
from causalci.numerics.entropy import mixed_negentropy, negentropy
from causalci.numerics.lasso import adaptive_lasso
from causalci.ordering.measures import Entropy, Kernel

pytestmark = pytest.mark.filterwarnings("ignore::causalci.errors.DataWarning")
DIAMOND = cc.CausalGraph("abcd", map(tuple, ["ab", "ac", "bd", "cd"]))


def unit(rows):
    return (rows - rows.mean(axis=-1, keepdims=True)) / rows.std(axis=-1, keepdims=True)


@pytest.fixture(scope="module")
def data():
    a, b, c, d = np.random.default_rng(0).uniform(-1, 1, size=(4, 1500))
    b, c = b + 0.8 * a, c - 0.7 * a
    return pd.DataFrame({"d": d + 0.9 * b + 0.6 * c, "b": b, "a": a, "c": c})


def test_fast_negentropy_matches_the_formula():
    rng = np.random.default_rng(0)
    for rows in (
        rng.uniform(size=(2, 5000)),
        rng.standard_cauchy((2, 333)),
        rng.random((2, 9)) < 0.5,
    ):
        x, y = unit(rows).astype(np.float32)
        expected = negentropy(0.8 * x.astype(float) - 0.6 * y)
        assert mixed_negentropy(x, y, 0.8, -0.6) == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_the_lazy_search_picks_what_scoring_every_pair_picks(seed):
    rows = unit(linear_model(200, 9, seed)[0].T).copy()
    r = np.corrcoef(rows)

    def lead(i, j):
        forth, back = unit(rows[j] - r[i, j] * rows[i]), unit(rows[i] - r[i, j] * rows[j])
        return negentropy(np.array([rows[i], forth, rows[j], back])) @ [1, 1, -1, -1]

    scores = [sum(min(lead(i, j), 0) ** 2 for j in range(9) if j != i) for i in range(9)]
    assert Entropy().root(rows, r, np.arange(9), np.ones(9, dtype=bool)) == np.argmin(scores)


def test_the_lasso_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    for _ in range(60):
        n, p = rng.integers(30, 200), rng.integers(1, 12)
        x = unit((np.eye(p) + rng.normal(size=(p, p))) @ rng.normal(size=(p, n)))
        y = unit((rng.normal(size=p) * (rng.random(p) < 0.5)) @ x + rng.normal(size=n))
        weighted = x.T * np.abs(np.linalg.lstsq(x.T, y)[0])
        expected = LassoLarsIC("bic").fit(weighted, y).coef_ != 0
        assert adaptive_lasso(x @ x.T / n, x @ y / n, n).tolist() == expected.tolist()


def test_the_kernel_measure_matches_full_matrices():
    x, noise = unit(np.random.default_rng(0).uniform(size=(2, 300)))
    y, centre = unit(x**2 + noise), np.eye(300) - 1 / 300
    kernels = (centre @ np.exp(-((v[:, None] - v) ** 2) / 2) @ centre for v in (x, y))
    a, b = (np.linalg.solve(k + 3 * np.eye(300), k) for k in kernels)
    expected = -np.linalg.slogdet(np.eye(300) - a @ b @ b @ a)[1] / 2
    assert Kernel().dependence(x, y[None])[0] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_order_and_weights_agree_with_lingam(seed):
    lingam = pytest.importorskip("lingam")
    frame = cc.simulate("non_gaussian", 600, 8, 3, seed).data * np.arange(1, 9)
    ours, theirs = cc.DirectLiNGAM().fit(frame), lingam.DirectLiNGAM().fit(frame)
    assert ours.causal_order_ == frame.columns[theirs.causal_order_].tolist()
    assert ours.weights_.to_numpy() == pytest.approx(theirs.adjacency_matrix_.T, abs=1e-6)


@pytest.mark.parametrize("measure", ["entropy", "tanh", "kernel", *BUILT_IN])
def test_two_dice_and_their_sum(measure):
    first, second = np.random.default_rng(0).integers(1, 7, size=(2, 1000))
    frame = pd.DataFrame({"both": first + second, "one": first, "other": second})
    with pytest.warns(cc.DataWarning, match="exact linear relation"):
        found = cc.DirectLiNGAM(measure).fit(frame)
    assert found.graph_.directed_edges == {("one", "both"), ("other", "both")}
    assert found.total_effect("one", "both") == pytest.approx(1)


def test_a_function_is_a_measure_and_is_cached(data, tmp_path):
    def sizes(x, y, z):
        (tmp_path / "called").touch()
        return pearsonr(np.abs(x), np.abs(y)).pvalue

    search = cc.DirectLiNGAM(cc.FunctionTest(sizes, "sizes"), cache=tmp_path / "run.db")
    assert search.fit(data).graph_.directed_edges >= DIAMOND.directed_edges
    (tmp_path / "called").unlink()
    search.fit(data)
    assert not (tmp_path / "called").exists()


def test_weights_errors_and_total_effects():
    covered = []
    for seed in range(15):
        array, weights = linear_model(1000, 6, seed)
        found = cc.DirectLiNGAM().fit(array)
        assert found.total_effects_.to_numpy() == pytest.approx(total_effects(found.weights_))
        for a, b in np.argwhere(weights):
            row = found.graph_.evidence(f"x{a}", f"x{b}")
            covered.append(abs(row["weight"] - weights[a, b]) < 1.96 * row["stderr"])
    assert reaches(covered, 0.95)
    assert found.total_effect(a, b) == found.total_effects_.iloc[a, b]


@pytest.mark.parametrize("regressor", ["linear", "adaptive"])
def test_units_and_column_order_change_nothing(data, regressor):
    moved = (data * [1e-4, 1, 1e5, 3] + [0, 1e9, 0, 0]).iloc[:, ::-1]
    one, other = (cc.DirectLiNGAM(regressor=regressor).fit(frame) for frame in (data, moved))
    assert one.causal_order_ == other.causal_order_
    assert one.graph_.links() == other.graph_.links() == DIAMOND.links()


def test_two_normal_variables_get_no_arrow():
    fits = [
        cc.DirectLiNGAM().fit(np.column_stack([x, x + noise]))
        for x, noise in np.random.default_rng(0).normal(size=(150, 2, 300))
    ]
    assert holds_level([len(fit.graph_.undirected_edges) for fit in fits], 0.02)
    fit = next(fit for fit in fits if fit.graph_.undirected_edges)
    assert "not identified" in fit.explain(0, 1)
    assert not fit.diagnostics_.identified.any()
    with pytest.warns(cc.DataWarning, match="not known"):
        fit.total_effect(0, 1)


def test_diagnostics_show_a_hidden_cause(data):
    whole = cc.DirectLiNGAM().fit(data).diagnostics_
    assert (whole.normality_pvalue < 1e-6).all()
    assert (whole.independence_pvalue > 0.001).all()
    hidden, x, y = np.random.default_rng(0).exponential(size=(3, 1500))
    partial = cc.DirectLiNGAM().fit({"x": x + hidden, "y": y - hidden}).diagnostics_
    assert (partial.independence_pvalue < 0.001).all()


def test_explain(data):
    found = cc.DirectLiNGAM().fit(data)
    assert found.explain("b", "a").startswith("a -> b. One more unit of a changes b by 0.")
    assert "lasso finds it adds nothing to d beyond b, c" in found.explain("a", "d")
    tested = cc.DirectLiNGAM(prune="fisherz").fit(data)
    assert tested.graph_ == found.graph_
    assert "given b, c (p = " in tested.explain("a", "d")


@pytest.mark.parametrize("regressor", ["linear", "adaptive"])
def test_knowledge_is_obeyed_even_against_the_data(data, regressor):
    knowledge = cc.Knowledge([("d", "c")], [("a", "b")], [("b", "d")], [["d"], ["a"]])
    search = cc.DirectLiNGAM(regressor=regressor, knowledge=knowledge)
    graph, constraints = search.fit(data).graph_, knowledge.over(list(data))
    adjacency = graph.adjacency().to_numpy(bool)
    assert adjacency[constraints.required].all()
    assert not adjacency[constraints.forbidden].any()
    assert graph.evidence("d", "c")["imposed"]
    assert search.fit(data).graph_.edges.equals(graph.edges)


def test_a_forbidden_edge_is_dropped_if_identified_and_turned_if_not(data):
    search = cc.DirectLiNGAM(knowledge=cc.Knowledge(forbidden=[("a", "b")]))
    assert not search.fit(data[["a", "b"]]).graph_.links()
    assert "although the data suggest it" in search.explain("a", "b")
    for x, noise in np.random.default_rng(0).normal(size=(4, 2, 300)):
        assert search.fit({"a": x, "b": x + noise}).graph_.directed_edges == {("b", "a")}


def test_tiers_spare_the_measure(data):
    def never(x, y, z):
        raise AssertionError

    knowledge = cc.Knowledge(tiers=[["a"], ["b"], ["c"], ["d"]])
    assert cc.DirectLiNGAM(never, knowledge=knowledge).fit(data).causal_order_ == list("abcd")


@pytest.mark.parametrize(
    "search",
    [
        cc.DirectLiNGAM(regressor="adaptive"),
        cc.DirectLiNGAM("kernel", "adaptive"),
        cc.DirectLiNGAM("tanh", "adaptive"),
        cc.DirectLiNGAM("hsic", "adaptive"),
        cc.DirectLiNGAM(regressor=make_pipeline(SplineTransformer(12), Ridge(0.01))),
    ],
    ids=["entropy", "kernel", "tanh", "hsic", "splines"],
)
def test_nonlinear_models(search):
    x, a, b = np.random.default_rng(0).normal(size=(3, 800))
    y = x**2 + 0.7 * a
    search.fit({"z": np.sin(y) + 0.3 * b, "y": y, "x": x})
    assert search.graph_.directed_edges == {("x", "y"), ("y", "z")}
    assert search.diagnostics_.index.tolist() == ["x", "y", "z"]
    with pytest.raises(cc.InputError, match="not one number"):
        search.total_effect("x", "z")


def test_constants_gaps_and_copies(data):
    frame = data.assign(flat=1.0, copy=data.d).mask(lambda f: f == f.a[0])
    with pytest.warns(cc.DataWarning) as caught:
        found = cc.DirectLiNGAM().fit(frame)
    notes = " ".join(str(warning.message) for warning in caught)
    assert all(words in notes for words in ("1,499 complete rows", "'flat'", "duplicate"))
    assert sorted(found.causal_order_) == sorted(frame)
    assert found.graph_.undirected_edges == {frozenset({"d", "copy"})}
    assert found.explain("flat", "a").endswith("flat is constant.")


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda f: f.assign(e=f.a > 0), {}, "categorical: 'e'. Use PC"),
        (lambda f: f.head(6), {}, "Too few rows.*Use PC"),
        (lambda f: f, {"measure": "entropi"}, "Did you mean 'entropy'"),
        (lambda f: f, {"prune": "laso"}, "Did you mean 'lasso'"),
        (lambda f: f, {"prune": "lasso", "regressor": "adaptive"}, "needs regressor='linear'"),
        (lambda f: np.zeros((3, 2001)), {}, "at most 2,000 columns"),
    ],
)
def test_refusals(data, change, settings, message):
    with pytest.raises(cc.InputError, match=message):
        cc.DirectLiNGAM(**settings).fit(change(data))


@pytest.mark.parametrize("regressor", ["linear", "adaptive"])
def test_a_fit_can_be_pickled_cloned_and_redone(data, regressor):
    found = cc.DirectLiNGAM(regressor=regressor).fit(data)
    assert pickle.loads(pickle.dumps(found)).diagnostics_.equals(found.diagnostics_)
    assert not hasattr(clone(found), "graph_")
    assert len(found.fit(data[["a", "b"]]).diagnostics_) == 2
