"""CMIknn, distance correlation, HSIC and the rank tests."""

from functools import partial

import numpy as np
from harness import benchmark, isolated, show, show_calibration, show_race, timed

import causalci as cc
from causalci.simulation.independence import ci_problem


@benchmark
def cmiknn_calibration():
    show_calibration("cmiknn", "cmiknn", 40, 15)
    show_calibration("textbook cmiknn", cc.CMIknn(prewhiten=False, n_permutations=99), 19, 10)


@benchmark
def residual_calibration():
    for test in cc.HSIC, cc.DistanceCorrelation, cc.SumRankCorrelation, cc.MaxRankCorrelation:
        show_calibration(test.name, test(n_permutations=99), 30, 10)


@benchmark
def cmiknn_speed():
    from tigramite.independence_tests.cmiknn import CMIknn

    for n in 300, 1000, 2000:
        x, y, z = ci_problem("additive", n, 1, False, 0)
        ours, _ = timed(
            partial(cc.CMIknn(n_permutations=500, early_stop=False).test, x, y, z), 9, warm=True
        )
        plain = cc.CMIknn(n_permutations=500, early_stop=False, prewhiten=False)
        textbook, _ = timed(partial(plain.test, x, y, z), 9, warm=True)
        peer, _ = timed(partial(CMIknn(sig_samples=500).run_test_raw, x[:, None], y[:, None], z))
        show_race(f"n = {n:,}", ours, peer, textbook_seconds=textbook)
    setup = "x, y, z = np.random.default_rng(0).normal(size=(3, 20_000))"
    seconds, peak = isolated(setup, "cc.CMIknn(n_permutations=500, early_stop=False).test(x, y, z)")
    show("n = 20,000", seconds=seconds, peak_megabytes=peak)


@benchmark
def pairwise_speed():
    from dcor.independence import distance_covariance_test
    from hyppo.independence import Hsic

    x, y = np.random.default_rng(0).normal(size=(2, 1000, 2))
    peers = {
        cc.DistanceCorrelation: partial(distance_covariance_test, x, y, num_resamples=200),
        cc.HSIC: partial(Hsic().test, x, y, reps=200, auto=False),
    }
    for test, peer in peers.items():
        job = partial(test(n_permutations=200, early_stop=False).test, x, y)
        show_race(test.name, timed(job, 15, warm=True)[0], timed(peer, 3, warm=True)[0])


@benchmark
def large():
    tests = "DistanceCorrelation()", "HSIC(null='analytic')"
    for test in *tests, "SumRankCorrelation()", "MaxRankCorrelation()":
        setup = (
            "x, y = np.random.default_rng(0).normal(size=(2, 100_000))\n"
            f"cc.{test}.test(x[:500], y[:500])"
        )
        seconds, peak = isolated(setup, f"cc.{test}.test(x, y)")
        show(f"{test}, n = 100,000", seconds=seconds, peak_megabytes=peak)


@benchmark
def pc():
    runs = []
    for seed in range(5):
        data, truth = cc.simulate("nonlinear", 1000, 10, 2.5, seed)
        seconds, found = timed(partial(cc.PC("cmiknn", progress=False).fit, data))
        runs.append((seconds, cc.compare(found.graph_, truth).skeleton_f1))
    seconds, f1 = np.transpose(runs)
    show("PC(cmiknn)", median=np.median(seconds), slowest=seconds.max(), skeleton_f1=f1.mean())
