"""CCI and FCIT: level, power against their textbook forms, and speed against their peers."""

import shutil
import subprocess

import joblib
import numpy as np
import pandas as pd
from harness import Skipped, benchmark, isolated, show, show_calibration, show_race, timed

import causalci as cc

# What R's CCI spends its time on: a forest for the observed score and one for each of 160 draws.
RANGER = """
suppressMessages(library(ranger))
n <- {rows}
d <- data.frame(matrix(rnorm(8 * n), n))
d$y <- d$X1 + d$X2 + rnorm(n)
cat(system.time(for (i in 1:161) {{
  train <- sample(n, n %/% 2)
  predict(ranger(y ~ ., d[train, ], num.trees = 600), d[-train, ])
}})[["elapsed"]])
"""

VECTORS = """
rng = np.random.default_rng({seed})
z = rng.normal(size=({n}, 2))
x = z @ rng.normal(size=(2, 2)) + rng.normal(size=({n}, 2))
y = z @ rng.normal(size=(2, 2)) + rng.normal(size=({n}, 2)) + {effect} * x[:, ::-1]
"""


def vectors(n, seed=0, effect=0.0):
    names = {"np": np}
    exec(VECTORS.format(n=n, seed=seed, effect=effect), names)
    return names["x"], names["y"], names["z"]


def sums(n, seed, given=2):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 2))
    return *(z.sum(axis=1) + rng.normal(size=(2, n))), z[:, :given]


def waves(n, seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 2))
    h = np.sin(z[:, 0]) * np.cos(z[:, 1])
    return h + 0.1 * rng.normal(size=n), h**2 + 0.1 * rng.normal(size=n), z


def classes(n, seed, given=2):
    x, _, z = sums(n, seed)
    y = np.select([np.sin(3 * z[:, 0]) + z[:, 1] > 1, z.prod(axis=1) > 0.2, z[:, 0] > 0], [3, 2, 1])
    return x, pd.Categorical(y), z[:, :given]


@benchmark
def calibration():
    for test in cc.CCI(), cc.FCIT():
        show_calibration(test.name, test, 40, 15)


@benchmark
def textbook():
    # The published 161 forests of 600 trees would take a day; a fitted tail needs fewer draws.
    light = {"n_permutations": 10, "parametric": True, "regressor_params": {"n_estimators": 60}}
    show_calibration("textbook cci, 11 forests of 60 trees", cc.CCI.textbook(**light), 19, 10)
    show_calibration("textbook fcit", cc.FCIT.textbook(), 19, 10)


@benchmark
def examples():
    cases = {
        "sums given both (null)": (60, lambda seed: sums(400, seed)),
        "sums given one": (40, lambda seed: sums(400, seed, 1)),
        "waves, 5,000 rows (null)": (60, lambda seed: waves(5000, seed)),
        "waves, 50,000 rows (null)": (30, lambda seed: waves(50_000, seed)),
        "four classes given both (null)": (60, lambda seed: classes(800, seed)),
        "four classes given one": (40, lambda seed: classes(800, seed, 1)),
    }
    large = {
        "vectors, 100,000 rows (null)": (30, lambda seed: vectors(100_000, seed)),
        "vectors, 100,000 rows": (10, lambda seed: vectors(100_000, seed, 0.05)),
    }
    for test, problems in (cc.CCI(progress=False), cases), (cc.FCIT(progress=False), cases | large):
        for name, (seeds, make) in problems.items():
            rate = np.mean([test.test(*make(seed), seed).rejects() for seed in range(seeds)])
            show(f"{test.name}, {name}", seeds=seeds, rejected=rate)


@benchmark
def cci_speed():
    if not shutil.which("Rscript"):
        raise Skipped("R with ranger is not installed")
    for n, rows in (400, 400), (5000, 1382):
        x, y, z = sums(n, 0)
        ours, result = timed(lambda data=(x, y + x, z): cc.CCI().test(*data), 5, warm=True)
        peer = subprocess.check_output(["Rscript", "-e", RANGER.format(rows=rows)])
        show_race(f"cci, {n} rows", ours, float(peer), draws=len(result.null))


@benchmark
def fcit_speed():
    from hyppo.conditional import FCIT

    for n in 1000, 10_000, 100_000:
        data, repeats = vectors(n), 1 + 20_000 // n
        ours, _ = timed(lambda data=data: cc.FCIT().test(*data), 2 + repeats, warm=True)
        textbook, _ = timed(lambda data=data: cc.FCIT.textbook(progress=False).test(*data))
        with joblib.parallel_config(backend="sequential"):
            peer, _ = timed(lambda data=data: FCIT().test(*data), repeats)
        show_race(f"fcit, {n} rows", ours, peer, textbook_seconds=textbook)
    setup = VECTORS.format(n=100_000, seed=0, effect=0.0)
    show("fcit, 100000 rows", peak_megabytes=isolated(setup, "cc.FCIT().test(x, y, z)")[1])


@benchmark
def pc():
    for test in "cci", "fcit":
        runs = []
        for seed in range(3):
            data, truth = cc.simulate("nonlinear", 1000, 10, 2.5, seed)
            seconds, found = timed(lambda d=data, t=test: cc.PC(t, progress=False).fit(d))
            scores = cc.compare(found.graph_, truth)
            runs.append((seconds, scores.skeleton_precision, scores.skeleton_recall))
        seconds, precision, recall = np.transpose(runs)
        show(f"PC({test})", slowest=seconds.max(), precision=precision.mean(), recall=recall.mean())
