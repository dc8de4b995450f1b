"""Fisher z, χ² and G², against plain twins, causal-learn and its stored results."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import causalci as cc
from causalci.numerics.contingency import Codes


def queries(rng, columns, count, most_given):
    """As a batch takes them, with the conditioning sets padded by -1."""
    picks = np.array([rng.permutation(columns)[: most_given + 2] for _ in range(count)], np.int32)
    given = picks[:, 2:].copy()
    given[np.arange(most_given) >= rng.integers(most_given + 1, size=(count, 1))] = -1
    return picks[:, 0].copy(), picks[:, 1].copy(), given


def plain_fisher(frame):
    rows = frame.dropna().to_numpy()
    design = np.column_stack([np.ones(len(rows)), rows[:, 2:]])
    residuals = rows[:, :2] - design @ np.linalg.lstsq(design, rows[:, :2])[0]
    z = np.arctanh(np.corrcoef(residuals.T)[0, 1]) * np.sqrt(len(rows) - design.shape[1] - 2)
    return 2 * stats.norm.sf(abs(z))


def plain_totals(codes, ratio):
    x, y, *given = codes[:, (codes >= 0).all(axis=0)]
    stratum = np.unique(np.column_stack([0 * x, *given]), axis=0, return_inverse=True)[1].ravel()
    statistic = dof = 0
    for s in np.flatnonzero(np.bincount(stratum) > 1):
        seen = stats.contingency.crosstab(x[stratum == s], y[stratum == s]).count
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
        logs = np.log(np.maximum(seen, 1) / expected)
        statistic += (2 * seen * logs if ratio else (seen - expected) ** 2 / expected).sum()
        dof += (seen.shape[0] - 1) * (seen.shape[1] - 1)
    return statistic, dof, len(x), len(set(stratum))


@pytest.mark.parametrize("missing", [0, 0.1])
def test_fisher_z_kernels_match_regression(missing):
    rng = np.random.default_rng(0)
    data = cc.simulate("gaussian", 200, 8, 3).data
    data = data.mask((rng.random(data.shape) < missing) & (np.arange(8) < 4))
    oracle, (x, y, given) = cc.Oracle(data, "fisherz"), queries(rng, 8, 100, 5)
    with oracle.batches(1) as ask:
        pvalues = ask(x, y, given)[1]
    for a, b, z, batched in zip(x, y, given, pvalues):
        expected = plain_fisher(data.iloc[:, [a, b, *z[z >= 0]]])
        assert [batched, oracle(a, b, z[z >= 0])] == pytest.approx([expected] * 2, rel=1e-8, abs=0)


@pytest.mark.parametrize("ratio", [False, True])
@pytest.mark.parametrize("levels", [[2, 2, 2, 3, 3, 4, 1], [2, 3, 5, 9, 13, 40, 100]])
def test_contingency_kernels_match_plain_counting(levels, ratio):
    """The levels reach every way of counting: bit sets, a scan, and sorting."""
    rng = np.random.default_rng(0)
    codes = np.array([rng.geometric(0.4, 301) % count for count in levels], dtype=np.int8)
    codes[:, 0] = np.array(levels) - 1
    codes[1::2, 1:][rng.random((3, 300)) < 0.1] = -1
    x, y, given = queries(rng, 7, 80, 5)
    for a, b, z, totals in zip(x, y, given, Codes(codes).tabulate(x, y, given, ratio).T):
        assert totals == pytest.approx(plain_totals(codes[[a, b, *z[z >= 0]]], ratio), abs=1e-9)


@pytest.mark.parametrize(("ours", "theirs"), [("fisherz",) * 2, ("chi2", "chisq"), ("g2", "gsq")])
def test_p_values_agree_with_causal_learn(ours, theirs):
    cit = pytest.importorskip("causallearn.utils.cit")
    data = cc.simulate("gaussian", 2000, 8, 2).data.to_numpy()
    data = data if ours == "fisherz" else np.digitize(data, [-1.2, 0.3])
    oracle, peer = cc.Oracle(data, ours), cit.CIT(data, theirs)
    x, y, given = queries(np.random.default_rng(0), 8, 200, 5)
    with oracle.batches(1) as ask:
        pvalues = ask(x, y, given)[1]
    for a, b, z, batched in zip(x, y, given, pvalues):
        expected = peer(a, b, z[z >= 0].tolist())
        assert [batched, oracle(a, b, z[z >= 0])] == pytest.approx([expected] * 2, abs=1e-9, rel=0)


@pytest.mark.parametrize(
    ("name", "file", "test", "result"),
    [
        ("linear_10", "data_linear_10", "fisherz", "fisherz_0.05_stable_0_2"),
        ("discrete_10", "data_discrete_10", "chi2", "chisq_0.05_stable_0_-1"),
        ("discrete_10", "data_discrete_10", "g2", "gsq_0.05_stable_0_-1"),
        *[(n, n, "chi2", "chisq_0.05_stable_0_-1") for n in ("asia", "child", "alarm", "hepar2")],
    ],
)
def test_skeletons_equal_causal_learns(data_dir, name, file, test, result):
    folder = data_dir / "causal-learn-pc" / name
    found = cc.PC(test, 0.05).fit(cc.read_table(folder / f"{file}.txt")).graph_.adjacency()
    expected = np.loadtxt(folder / f"{name}_pc_{result}.txt") != 0
    assert ((found + found.T > 0) == expected).all(axis=None)


def test_five_linear_variables_give_the_true_cpdag(data_dir):
    folder = data_dir / "causal-learn-pc" / "linear_5"
    data = cc.read_table(folder / "test_pc_simulated_linear_gaussian_data.txt")
    truth = cc.CausalGraph.load(folder / "truth.csv")
    assert cc.PC("fisherz", 0.05).fit(data).graph_ == truth.to_cpdag()


def test_each_test_refuses_columns_that_it_cannot_use():
    data = pd.DataFrame({"weight": np.linspace(0, 1, 60), "colour": list("rgb") * 20})
    with pytest.raises(ValueError, match=r"'colour'.*adaptive"):
        cc.Oracle(data, "fisherz")
    with pytest.raises(ValueError, match=r"'weight'.*adaptive"):
        cc.Oracle(data, "chi2")
