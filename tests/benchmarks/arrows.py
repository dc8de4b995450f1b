"""DirectLiNGAM, and PC with arrows from residuals."""

from functools import partial

import numpy as np
from harness import benchmark, data_folder, isolated, show, show_race, timed

import causalci as cc

METHODS = {
    "PC": cc.PC(progress=False),
    "PC with residuals": cc.PC(orient="residuals", progress=False),
    "DirectLiNGAM": cc.DirectLiNGAM(progress=False),
    "adaptive DirectLiNGAM": cc.DirectLiNGAM(regressor="adaptive", progress=False),
}


def peer_graph(model, data):
    arrows = data.columns.to_numpy()[np.argwhere(model.adjacency_matrix_.T != 0)]
    return cc.CausalGraph(data.columns, arrows)


@benchmark
def against_lingam():
    import lingam

    for seed in range(3):
        data = cc.simulate("non_gaussian", 5000, 50, 3, seed).data
        ours, found = timed(partial(cc.DirectLiNGAM().fit, data), 5, warm=True)
        peer, model = timed(partial(lingam.DirectLiNGAM().fit, data))
        same = found.causal_order_ == data.columns[model.causal_order_].tolist()
        gap = np.abs(found.weights_.to_numpy() - model.adjacency_matrix_.T).max()
        show_race(f"n = 5,000, d = 50, seed {seed}", ours, peer, same_order=same, weight_gap=gap)
    data = cc.simulate("non_gaussian", 500, 5).data
    ours, _ = timed(partial(cc.DirectLiNGAM("kernel").fit, data), 5, warm=True)
    peer, _ = timed(partial(lingam.DirectLiNGAM(measure="kernel").fit, data))
    show_race("kernel, n = 500, d = 5", ours, peer)


@benchmark
def large():
    sizes = [("entropy", 5000, 500), ("entropy", 1_000_000, 20)]
    for measure, n, d in [*sizes, ("kernel", 10_000, 5), ("kernel", 100_000, 5)]:
        setup = (
            f"cc.DirectLiNGAM({measure!r}).fit(cc.simulate('non_gaussian', 200).data)\n"
            f"data = cc.simulate('non_gaussian', {n}, {d}, 3).data"
        )
        seconds, peak = isolated(setup, f"cc.DirectLiNGAM({measure!r}, progress=False).fit(data)")
        sizes = {"peak_megabytes": peak, "data_megabytes": 8 * n * d / 1e6}
        show(f"{measure}, n = {n:,}, d = {d}", seconds=seconds, **sizes)


@benchmark
def accuracy(seeds=20):
    for family in "nonlinear", "non_gaussian", "gaussian", "interacting", "rounded", "sensors":
        problems = [cc.simulate(family, 1000, 15, 2.5, seed) for seed in range(seeds)]
        for name, method in METHODS.items():
            scores = [cc.compare(method.fit(data).graph_, truth) for data, truth in problems]
            f1 = np.mean([(score.skeleton_f1, score.arrow_f1) for score in scores], axis=0)
            show(f"{family}, {name}", skeleton_f1=f1[0], arrow_f1=f1[1])


@benchmark
def undecidable(seeds=100):
    """Edges that the true CPDAG leaves open, and that gain an arrow beyond plain PC's."""
    loose = gained = 0
    for seed in range(seeds):
        data, truth = cc.simulate("gaussian", 1000, 15, 2.5, seed)
        plain, found = (METHODS[name].fit(data).graph_ for name in ("PC", "PC with residuals"))
        edges = truth.to_cpdag().undirected_edges
        loose += len(edges)
        gained += len(edges & plain.undirected_edges - found.undirected_edges)
    show("gaussian", open_edges=loose, share_gained=gained / loose)


@benchmark
def against_resit():
    import lingam
    from sklearn.ensemble import RandomForestRegressor

    for seed in range(2):
        data, truth = cc.simulate("nonlinear", 1000, 15, 2.5, seed)
        resit = lingam.RESIT(RandomForestRegressor(max_depth=4, random_state=0))
        peer, _ = timed(partial(resit.fit, data.to_numpy()))
        peer_f1 = cc.compare(peer_graph(resit, data), truth).arrow_f1
        for name in "PC with residuals", "adaptive DirectLiNGAM":
            ours, _ = timed(partial(METHODS[name].fit, data), 3, warm=True)
            show_race(f"{name}, seed {seed}", ours, peer, peer_arrow_f1=peer_f1)


@benchmark
def sachs():
    import lingam

    data = cc.read_table(data_folder() / "sachs/sachs.observational.853.txt")
    truth = cc.CausalGraph.load(data_folder() / "sachs/truth.csv")
    graphs = {name: method.fit(data).graph_ for name, method in METHODS.items()}
    graphs["lingam"] = peer_graph(lingam.DirectLiNGAM().fit(data), data)
    for name, graph in graphs.items():
        score = cc.compare(graph, truth)
        show(name, shd=score.shd, skeleton_f1=score.skeleton_f1, arrow_f1=score.arrow_f1)
