"""The adaptive test, RCoT, RCIT, KCI and GCM: level, power and speed."""

from functools import partial

import numpy as np
from harness import benchmark, isolated, show, show_calibration, show_race, timed

import causalci as cc
from causalci.simulation.independence import FURTHER_FAMILIES, ci_problem


def peer(data, method, **options):
    from causallearn.utils.cit import CIT

    return CIT(np.column_stack(data), method, **options)(0, 1, [2, 3, 4])


@benchmark
def adaptive_calibration():
    show_calibration("core families", "adaptive", 400, 100)
    show_calibration("further families", "adaptive", 400, 30, FURTHER_FAMILIES)
    show_calibration("10 conditioning variables", "adaptive", 400, 10, "all", dz=10)


@benchmark
def calibration():
    show_calibration("fisherz", "fisherz", 50, 20)
    for test in "gcm", "rcot", "rcit", "kci":
        show_calibration(test, test, 50, 20)
        show_calibration(f"{test}, further families", test, 30, 0, FURTHER_FAMILIES)


@benchmark
def pc_against_rcot(seeds=10):
    from causallearn.search.ConstraintBased.PC import pc

    cc.PC().fit(cc.simulate("mixed", 300).data)
    for family in "nonlinear", "mixed":
        runs = []
        for seed in range(seeds):
            data, truth = cc.simulate(family, 1000, 15, 2.5, seed)
            ours, search = timed(partial(cc.PC(progress=False).fit, data))
            codes = data.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
            job = partial(pc, codes.to_numpy(float), 0.01, "rcit", show_progress=False, rcit=False)
            peer, found = timed(job)
            pairs = data.columns.to_numpy()[np.argwhere(np.triu(found.G.graph != 0))]
            graphs = search.graph_, cc.CausalGraph(data.columns, undirected=pairs)
            runs.append([ours, peer, *(cc.compare(graph, truth).skeleton_f1 for graph in graphs)])
        ours, peer, f1, peer_f1 = np.mean(runs, axis=0)
        show_race(family, ours, peer, skeleton_f1=f1, peer_f1=peer_f1)


@benchmark
def large():
    warm = "cc.PC().fit(cc.simulate('nonlinear', 300).data)\n"
    setup = warm + "data = cc.simulate('nonlinear', 10_000, 100, 3).data"
    seconds, peak = isolated(setup, "cc.PC(progress=False).fit(data)")
    show("PC, n = 10,000, d = 100", seconds=seconds, peak_megabytes=peak)
    for test in "Adaptive", "RCoT":
        for n in 100_000, 1_000_000:
            setup = (
                "from causalci.simulation.independence import ci_problem\n"
                f"cc.{test}().test(*ci_problem('interaction', 500, 3, False, 0))\n"
                f"data = ci_problem('additive', {n}, 3, False, 0)"
            )
            seconds, peak = isolated(setup, f"cc.{test}().test(*data)")
            show(f"{test}, n = {n:,}", seconds=seconds, peak_megabytes=peak)


@benchmark
def rcot_speed():
    data = ci_problem("additive", 20_000, 3, False, 0)
    ours, _ = timed(partial(cc.RCoT(prewhiten=False).test, *data), 9, warm=True)
    show_race("RCoT, n = 20,000", ours, timed(partial(peer, data, "rcit", rcit=False), 5)[0])


@benchmark
def kci_speed():
    for n in 2000, 5000:
        data = ci_problem("additive", n, 3, False, 0)
        ours, result = timed(partial(cc.KCI().test, *data), 5, warm=True)
        gap = abs(result.pvalue - cc.KCI(method="exact").test(*data).pvalue)
        show_race(f"KCI, n = {n:,}", ours, timed(partial(peer, data, "kci"))[0], p_less_exact=gap)
