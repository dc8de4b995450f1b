"""The bootstrap, the model check and Dask."""

import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from harness import benchmark, data_folder, show, show_race, timed

import causalci as cc

sys.path.append(str(Path(__file__).parents[1]))
from networks import categorical_network, linear_model, total_effects


@benchmark
def bootstrap_speed():
    import lingam

    data = cc.simulate("non_gaussian", 1000, 10).data
    ours, _ = timed(lambda: cc.bootstrap(cc.DirectLiNGAM(), data, 100), 3, warm=True)
    peer, _ = timed(lambda: lingam.DirectLiNGAM().bootstrap(data.to_numpy(), 100))
    show_race("100 resamples of DirectLiNGAM, n = 1,000, d = 10", ours, peer)


@benchmark
def dask_scaling():
    show_scaling(n=1000, d=10, graphs=4, repeats=6)
    show_scaling(n=2000, d=15, graphs=1, repeats=3)


def show_scaling(n, d, graphs, repeats):
    """The two clusters take turns, so that a slow spell of the machine hits both."""
    from distributed import Client, LocalCluster

    tables = [cc.simulate("nonlinear", n, d, random_state=seed).data for seed in range(graphs)]
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    search, seconds, edges = cc.PC("cmiknn", progress=False), {1: [], 2: []}, {}
    for count in (1, 2) * repeats:
        with (
            LocalCluster(n_workers=count, **options) as cluster,
            Client(cluster),
            joblib.parallel_config("dask"),
        ):
            search.fit(tables[0].head(300))  # the workers' imports
            took, edges[count] = timed(lambda: [search.fit(data).graph_.edges for data in tables])
            seconds[count].append(took)
    one, two = np.array(seconds[1]), np.array(seconds[2])
    show(
        f"PC(cmiknn), n = {n:,}, d = {d}, {graphs} graphs",
        one_worker=one.mean(),
        two_workers=two.mean(),
        ratio=one.mean() / two.mean(),
        lowest=min(one / two),
        highest=max(one / two),
        identical=all(a.equals(b) for a, b in zip(edges[1], edges[2])),
    )


def problem(family, n, d, seed):
    if family == "categorical":
        return categorical_network(n, d, seed, concentration=(0.3, 1, 3)[seed % 3])
    return cc.simulate(family, n, d, random_state=seed)


@benchmark
def check_graph_rates(sizes=((300, 5, 200), (1000, 10, 100), (500, 30, 40))):
    """Rejections at 0.05 of the true graph, and of the graph less one edge picked at random."""
    for family in "gaussian", "nonlinear", "mixed", "categorical":
        for n, d, runs in sizes:
            true, cut = [], []
            for seed in range(runs):
                data, graph = problem(family, n, d, seed)
                oracle, edges = cc.Oracle(data), sorted(graph.directed_edges)
                true.append(cc.check_graph(graph, oracle, progress=False).rejected)
                if edges:
                    edges.pop(np.random.default_rng(seed).integers(len(edges)))
                    less = cc.CausalGraph(graph.nodes, edges)
                    cut.append(cc.check_graph(less, oracle, progress=False).rejected)
            rates = {"true_graph": np.mean(true), "edge_missing": np.mean(cut)}
            show(f"{family}, n = {n:,}, d = {d}", runs=runs, **rates)


@benchmark
def check_graph_on_public_networks():
    for name in "asia", "child", "alarm", "hepar2":
        folder = data_folder() / "causal-learn-pc" / name
        data = cc.read_table(folder / f"{name}.txt").astype("category")
        result = cc.check_graph(folder / "truth.csv", data, progress=False)
        show(name, tests=len(result.tests), pvalue=result.pvalue)


@benchmark
def repeated_rows(tests=("fisherz", "adaptive", "rcot", "kci", "cmiknn", "fcit"), runs=100, n=300):
    """How often a true conditional independence is rejected at 0.05, by kind of resample."""
    for test in tests:
        rejected = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            z, x, y = rng.normal(size=(3, n))
            data = pd.DataFrame({"x": x + z, "y": y + z, "z": z})
            kinds = np.arange(n), rng.choice(n, n), rng.choice(n, round(0.632 * n), replace=False)
            oracles = (cc.Oracle(data.iloc[rows], test) for rows in kinds)
            rejected.append([oracle("x", "y", ["z"]) <= 0.05 for oracle in oracles])
        rates = zip(("all_rows", "with_repeats", "without_repeats"), np.mean(rejected, axis=0))
        show(test, runs=runs, **dict(rates))


@benchmark
def interval_coverage(sizes=((300, 5), (1000, 10)), runs=40):
    """How often 95% intervals hold DirectLiNGAM's true effects."""
    for n, d in sizes:
        held = {}
        for seed in range(runs):
            data, weights = linear_model(n, d, seed)
            result = cc.bootstrap(cc.DirectLiNGAM(), data, progress=False)
            for kind, truth in ("direct", weights), ("total", total_effects(weights)):
                limits = np.zeros((2, d, d))  # a pair that no fit joined has the interval [0, 0]
                for row in result.intervals(kind).itertuples():
                    limits[:, int(row.cause[1:]), int(row.effect[1:])] = row.low, row.high
                inside = (limits[0] <= truth) & (truth <= limits[1])
                held.setdefault(kind, []).extend(inside[truth != 0])
                held.setdefault(f"zero_{kind}", []).extend(
                    inside[(truth == 0) & ~np.eye(d, dtype=bool)]
                )
        rates = {kind: np.mean(hits) for kind, hits in held.items()}
        show(f"n = {n:,}, d = {d}", direct_effects=len(held["direct"]), **rates)
