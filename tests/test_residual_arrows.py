"""PC with arrows from residuals, the search over orders, sensors and dense graphs."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from levels import holds_level, reaches

import causalci as cc
from causalci.ordering.climb import best_order, earlier_neighbours
from causalci.ordering.mechanisms import Mechanisms
from causalci.search import limits, skeleton

pytestmark = pytest.mark.filterwarnings("ignore::causalci.errors.DataWarning")
RESIDUALS = cc.PC(orient="residuals")


def test_the_climb_finds_the_best_order_of_a_small_problem():
    found = []
    for seed in range(20):
        costs = np.random.default_rng(seed).normal(size=(5, 5))
        neighbours = [{(v - 1) % 5, (v + 1) % 5} for v in range(5)]

        def score(node, parents, costs=costs):
            return np.tanh(costs[node, sorted(parents)].sum())

        def total(order, score=score, neighbours=neighbours):
            return sum(map(score, range(5), earlier_neighbours(order, neighbours)))

        order = best_order(score, neighbours, cc.Knowledge().over("abcde").rules, seed)
        found.append(total(order) < min(map(total, permutations(range(5)))) + 1e-9)
    assert reaches(found, 0.9)


@pytest.mark.parametrize("family", ["nonlinear", "non_gaussian", "interacting", "rounded"])
@pytest.mark.parametrize("search", [RESIDUALS, cc.DirectLiNGAM(regressor="adaptive")], ids=type)
def test_most_true_arrows_are_found(family, search):
    hits = []
    for seed in range(4):
        data, truth = cc.simulate(family, 1000, 8, 2, seed)
        arrows = search.fit(data).graph_.directed_edges
        hits += [edge in arrows for edge in truth.directed_edges]
    assert reaches(hits, 0.88)


def test_linear_normal_edges_stay_open():
    chain = cc.CausalGraph("abcd", map(tuple, ["ab", "bc", "cd"]))
    graphs = (RESIDUALS.fit(cc.simulate("gaussian", 500, 4, 2, s, chain).data) for s in range(40))
    assert holds_level([not search.graph_.directed_edges for search in graphs])
    assert "fit both directions" in RESIDUALS.explain("a", "b")


def test_each_arrow_is_explained_and_knowledge_wins():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    data = {"x": x, "y": x**2 + noise}
    assert "because regressing y on x leaves" in RESIDUALS.fit(data).explain("x", "y")
    told = cc.PC(orient="residuals", knowledge=cc.Knowledge(tiers=[["y"], ["x"]])).fit(data)
    assert told.graph_.directed_edges == {("y", "x")}


@pytest.mark.parametrize("seed", range(5))
def test_the_skeleton_and_categorical_edges_are_plain_pcs(seed):
    data = cc.simulate("mixed", 500, 8, 2.5, seed).data
    data = data.mask(np.random.default_rng(seed).random(data.shape) < 0.02)
    categorical = set(data.select_dtypes("category"))
    plain, ours = cc.PC().fit(data).graph_, RESIDUALS.fit(data).graph_
    assert cc.compare(ours, plain).skeleton_f1 == 1
    kept = ([link for link in g.links() if categorical & set(link[:2])] for g in (plain, ours))
    assert next(kept) == next(kept)
    assert RESIDUALS.fit(data.iloc[:, ::-1]).graph_.links() == ours.links()


def test_residuals_need_data():
    with pytest.raises(cc.InputError, match="needs data"):
        RESIDUALS.fit(cc.Oracle(cc.DSeparation(cc.CausalGraph("ab", [("a", "b")]))))


@pytest.mark.parametrize(
    "search", [cc.PC(), cc.DirectLiNGAM(), cc.DirectLiNGAM(regressor="adaptive")], ids=repr
)
def test_sensors_keep_their_causes_and_are_not_linked(search):
    right = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        causes = rng.uniform(size=(2, 800))
        readings = rng.uniform(0.2, 1, size=(4, 2)) @ (causes + 0.05 * causes**2)
        readings += rng.normal(size=(4, 800)) * np.array([[0.001], [0.003], [0.01], [0.02]])
        data = pd.DataFrame(np.vstack([readings, causes]).T, columns=list("abcdyz"))
        found = {frozenset(link[:2]) for link in search.fit(data).graph_.links()}
        right += [
            (frozenset((u, v)) in found) == (v in "yz") for u in "abcd" for v in "bcdyz" if u < v
        ]
    assert reaches(right, 0.95)


def test_a_dense_graph_is_cut_short_and_says_so(monkeypatch):
    monkeypatch.setattr(limits, "WORK_A_COLUMN", 1.0)
    rng = np.random.default_rng(0)
    data = rng.normal(size=(400, 8))
    data -= 0.9 * data.mean(axis=1, keepdims=True)  # every set leaves every pair dependent
    data = np.hstack([data] * 8).reshape(-1, 8) + 0.05 * rng.normal(size=(3200, 8))
    with pytest.warns(cc.DataWarning, match="likeliest conditioning sets"):
        short = cc.PC(cc.GCM("linear")).fit(data)
    full = cc.PC(cc.GCM("linear"), exhaustive=True).fit(data)
    assert short.graph_ == full.graph_
    assert short.oracle_.cache_info().misses < full.oracle_.cache_info().misses / 1.5


def test_the_time_limit_covers_the_residuals(monkeypatch):
    scored, score = [], Mechanisms.score
    monkeypatch.setattr(Mechanisms, "score", lambda *a: scored.append(a) or score(*a))
    monkeypatch.setattr(skeleton, "time", SimpleNamespace(monotonic=lambda: 1e18 * len(scored)))
    search = cc.PC(orient="residuals", time_limit=60).fit(cc.simulate("nonlinear", 300, 5).data)
    assert len(scored) == 1
    assert search.graph_.unfinished
    assert not search.graph_.directed_edges
