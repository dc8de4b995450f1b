"""The Monte Carlo engine, CMIknn, and the four tests of plain independence."""

import numpy as np
import pytest
from levels import holds_level, reaches
from scipy.spatial.distance import cdist
from scipy.special import digamma
from scipy.stats import spearmanr

import causalci as cc
from causalci.numerics import cloud
from causalci.numerics.local_permutation import LocalPermutation
from causalci.numerics.neighbour_counts import Points, conditional_information
from causalci.numerics.pairwise import Dense, Factored, Line
from causalci.simulation.independence import ci_problem
from causalci.workers import Workers

FOUR = [cc.DistanceCorrelation, cc.HSIC, cc.SumRankCorrelation, cc.MaxRankCorrelation]


def test_the_p_value_counts_ties_and_the_observed_value():
    engine = cc.HSIC(n_permutations=99, early_stop=False)
    pvalue, null = engine.monte_carlo(2.0, lambda rng, count: rng.integers(4, size=count), 0)
    assert len(null) == 99
    assert pvalue == (1 + np.sum(null >= 2)) / 100


def test_early_stopping_is_valid_and_keeps_a_prefix():
    def draw(rng, count):
        return rng.random(count)

    early, whole = (cc.HSIC(early_stop=flag, n_jobs=1) for flag in (True, False))
    observed = np.random.default_rng(0).random(1000)
    pvalues = [early.monte_carlo(value, draw, seed)[0] for seed, value in enumerate(observed, 1)]
    assert all(holds_level(pvalues, alpha) for alpha in (0.01, 0.05, 0.2, 0.5))
    short, long = (engine.monte_carlo(0.8, draw, 0)[1] for engine in (early, whole))
    assert len(short) < 200
    assert short.tolist() == long[: len(short)].tolist()


@pytest.mark.parametrize("kind", [*FOUR, cc.CMIknn])
def test_workers_change_nothing(kind):
    data = ci_problem("additive", 200, 2, True, 0)
    one, two = (kind(n_permutations=200, n_jobs=jobs).test(*data) for jobs in (1, 2))
    assert (one.pvalue, one.null.tolist()) == (two.pvalue, two.null.tolist())


def test_pc_draws_enough_to_reject():
    data = cc.simulate("gaussian", 200, graph=cc.CausalGraph("ab", [("a", "b")])).data
    assert len(cc.PC(cc.HSIC(n_permutations=19), alpha=0.01).fit(data).graph_.links()) == 1


def test_local_permutations_stay_among_neighbours_in_the_stratum():
    rng = np.random.default_rng(0)
    z, strata = rng.normal(size=(200, 1)), rng.integers(2, size=200)
    donors = LocalPermutation(z, 5, rng, strata).draw(rng, 20)
    distances = np.where(strata[:, None] == strata, cdist(z, z), np.inf)
    assert (distances[np.arange(200), donors] <= np.sort(distances)[:, 4]).all()
    assert min(len(set(row)) for row in donors) > 160
    free = LocalPermutation(z[:, :0], 5, rng).draw(rng, 3)
    assert (np.sort(free) == np.arange(200)).all()


@pytest.mark.parametrize(("dx", "dy", "dz"), [(1, 1, 0), (1, 1, 2), (2, 1, 1), (2, 3, 1)])
@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_neighbour_counts_match_plain_counting(dx, dy, dz, dtype):
    rng, n, k = np.random.default_rng(dx + dy + dz), 90, 7
    far = n if dtype is np.int16 else 1 << 24
    x, y, z = (
        np.array([rng.choice(far, n, replace=False) for _ in range(d)], dtype).reshape(d, n)
        for d in (dx, dy, dz)
    )
    donors = np.array([rng.permutation(n) for _ in range(35)], dtype=np.uint32)

    def gaps(*sides):
        rows = np.vstack([np.zeros(n), *sides]).T
        return cdist(rows, rows, "chebyshev")

    def plain(shuffled):
        radius = np.sort(gaps(x, shuffled, z))[:, [k]]
        xz, yz, zz = (digamma((gaps(*s, z) < radius).sum(axis=1)) for s in ([x], [shuffled], []))
        return digamma(k) - np.mean(xz + yz - zz)

    sides = (Points(side, np.zeros(len(side), dtype=bool)) for side in (x, y, z))
    found = conditional_information(*sides, far, k, donors, Workers(1))
    assert found == pytest.approx([plain(y[:, rows]) for rows in donors], abs=1e-9)


def test_textbook_cmiknn_agrees_with_tigramite():
    peer = pytest.importorskip("tigramite.independence_tests.cmiknn")
    x, y, z = ci_problem("additive", 200, 2, True, 0)
    expected = peer.CMIknn().get_dependence_measure(np.vstack([x, y, z.T]), np.array([0, 1, 2, 2]))
    assert cc.CMIknn(prewhiten=False).test(x, y, z).statistic == pytest.approx(expected, abs=1e-6)


def test_cmiknn_on_a_chain():
    x, a, b = np.random.default_rng(0).normal(size=(3, 40, 300))
    z = np.tanh(x) + 0.3 * a
    y, test = z**2 + 0.3 * b, cc.CMIknn(n_permutations=99)
    assert reaches([test.test(*pair).rejects() for pair in zip(x, y)], 0.95)
    assert holds_level([test.test(*triple).pvalue for triple in zip(x, y, z)])


@pytest.mark.parametrize("kind", [*FOUR, cc.CMIknn])
def test_the_level_holds_given_z_and_under_heavy_ties(kind):
    test = kind(n_permutations=59)
    study = cc.check_test(test, "core", 200, 2, 12, 0)
    assert holds_level(study.pvalues.pvalue)
    tied = np.random.default_rng(0).poisson(0.7, size=(80, 2, 100))
    assert holds_level([test.test(x, y).pvalue for x, y in tied])


@pytest.mark.parametrize("kind", FOUR)
@pytest.mark.parametrize("columns", [1, 4])
def test_analytic_nulls_hold_their_level(kind, columns):
    draws = np.random.default_rng(0).exponential(size=(200, 2, 60, columns))
    assert holds_level([kind(null="analytic").test(x, y).pvalue for x, y in draws])


def centred(matrix):
    return matrix - matrix.mean(axis=0) - matrix.mean(axis=1)[:, None] + matrix.mean()


@pytest.mark.parametrize("form", ["dense", "factored", "line", "distance", "gauss", "laplace"])
def test_each_form_of_similarity_matches_the_matrix(form):
    rng = np.random.default_rng(0)
    sides = rng.normal(size=(2, 75, 1 if form == "line" else 3)).round(1)
    make, similarity = {
        "dense": (lambda v: Dense(-cdist(v, v)), lambda v: -cdist(v, v)),
        "factored": (lambda v: Factored(v.T.copy()), lambda v: v @ v.T),
        "line": (lambda v: Line(v[:, 0]), lambda v: -cdist(v, v)),
        "distance": (lambda v: cloud.Cloud(v, cloud.DISTANCE), lambda v: -cdist(v, v)),
        "gauss": (
            lambda v: cloud.Cloud(v, cloud.GAUSSIAN),
            lambda v: np.exp(-(cdist(v, v) ** 2) / 2),
        ),
        "laplace": (lambda v: cloud.Cloud(v, cloud.LAPLACIAN), lambda v: np.exp(-cdist(v, v))),
    }[form]
    donors = rng.integers(75, size=(5, 75)).astype(np.uint32)  # local shuffles can repeat rows
    (x, y), (a, b) = map(make, sides), (centred(similarity(side)) for side in sides)
    expected = [np.vdot(a, centred(b[np.ix_(rows, rows)])) for rows in donors]
    assert x.inner(y, donors) == pytest.approx(expected, rel=1e-4)
    assert x.square() == pytest.approx(np.vdot(a, a), rel=1e-6)
    assert x.diagonal == pytest.approx(a.diagonal(), abs=1e-6)


@pytest.mark.parametrize(("n", "columns"), [(60, 2), (300, 1), (300, 3), (200, 12)])
def test_distance_correlation_agrees_with_dcor(n, columns):
    peer = pytest.importorskip("dcor")
    x, noise = np.random.default_rng(0).normal(size=(2, n, columns))
    expected = peer.distance_correlation(x, x**2 + noise, method="naive")
    assert cc.DistanceCorrelation().statistic(x, x**2 + noise) == pytest.approx(expected, abs=1e-9)


def test_precomputed_matrices_and_other_distances():
    x, y = np.random.default_rng(0).normal(size=(2, 80, 3))
    distances = [cdist(side, side, "cityblock") for side in (x, y)]
    direct = cc.DistanceCorrelation(p=1).test(x, y)
    assert cc.DistanceCorrelation("precomputed").test(*distances).pvalue == direct.pvalue
    kernels = [np.exp(-(cdist(side, side) ** 2) / 8) for side in (x, y)]
    expected = np.vdot(*map(centred, kernels)) / 80**2
    assert cc.HSIC(bandwidth=2).statistic(x, y) == pytest.approx(expected)
    assert cc.HSIC(kernel="precomputed").statistic(*kernels) == pytest.approx(expected)
    with pytest.raises(cc.InputError, match="square"):
        cc.HSIC(kernel="precomputed").test(x, y)


def test_rank_statistics_are_spearmans():
    x, y = np.random.default_rng(0).poisson(3, size=(2, 50, 3))
    between = spearmanr(x, y).statistic[:3, 3:]
    assert cc.SumRankCorrelation().statistic(x, y) == pytest.approx((between**2).sum())
    assert cc.MaxRankCorrelation().statistic(x, y) == pytest.approx(np.abs(between).max())


def test_the_prostate_data(data_dir):
    data = cc.read_table(data_dir / "prostate/prostate.data")
    x, y = data[["lpsa", "lcavol", "lweight"]], data[["age", "lbph", "lcp"]]
    result = cc.DistanceCorrelation().test(x, y)
    assert result.statistic == pytest.approx(0.367958, abs=1e-6)
    assert result.rejects(0.01)
    assert cc.SumRankCorrelation().statistic(x, y) == pytest.approx(1.260952, abs=1e-6)
    assert cc.MaxRankCorrelation().statistic(x, y) == pytest.approx(0.663146, abs=1e-6)
