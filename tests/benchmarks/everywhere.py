"""Every feature at a small size, a usual size and ten times that, on inputs not tuned to."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import benchmark, show, timed

import causalci as cc
from causalci.citests.registry import BUILT_IN

SEED = 7001
ROWS = 200, 2000, 20_000


def table(family, n, d=12, missing=0.0):
    data = cc.simulate(family, n, d, 2.5, SEED).data
    return data.mask(np.random.default_rng(SEED).random(data.shape) < missing)


def sweep(job, make, sizes=ROWS):
    """`make(size)` prepares the call to time."""
    make(sizes[0])()
    show(job, **{f"at_{size}": timed(make(size))[0] for size in sizes})


def residual_correlation(x, y, z):
    design, both = np.column_stack([np.ones(len(x)), z]), np.column_stack([x, y])
    r = np.corrcoef((both - design @ np.linalg.lstsq(design, both)[0]).T)[0, 1]
    return float(np.exp(-len(x) * r * r / 2))


@benchmark
def tests():
    """A dependent pair given two variables, so that no test stops early."""

    def problem(name, n):
        x, y, *z = np.random.default_rng(SEED).normal(size=(4, n))
        data = np.column_stack([x + z[0] ** 2, y + x + np.tanh(z[1]), *z])
        if name in ("chi2", "g2"):
            data = cc.Table(data.round().clip(-1, 1), categorical=range(4))
        return lambda: cc.Oracle(data, name)(0, 1, [2, 3])

    for name in BUILT_IN:
        sweep(name, partial(problem, name))


@benchmark
def searches():
    jobs = {
        "PC": (cc.PC(), "nonlinear", 0.0),
        "PC, mixed columns": (cc.PC(), "mixed", 0.0),
        "PC, mixed with 5% missing": (cc.PC(), "mixed", 0.05),
        "PC, fisherz with 5% missing": (cc.PC("fisherz"), "gaussian", 0.05),
        "PC, a Python function": (cc.PC(residual_correlation), "gaussian", 0.0),
        "PC with residuals": (cc.PC(orient="residuals"), "interacting", 0.0),
        "DirectLiNGAM": (cc.DirectLiNGAM(), "non_gaussian", 0.0),
        "DirectLiNGAM, kernel": (cc.DirectLiNGAM("kernel"), "non_gaussian", 0.0),
        "DirectLiNGAM, hsic": (cc.DirectLiNGAM("hsic"), "non_gaussian", 0.0),
        "DirectLiNGAM, adaptive": (cc.DirectLiNGAM(regressor="adaptive"), "interacting", 0.0),
    }
    for job, (search, family, missing) in jobs.items():
        fit = search.set_params(progress=False).fit
        sweep(job, lambda n, f=fit, a=family, m=missing: partial(f, table(a, n, missing=m)))
    for job, (search, family, _) in list(jobs.items())[::3]:
        make = partial(table, family, 1000)
        sweep(f"{job}, by columns", lambda d, s=search, m=make: partial(s.fit, m(d)), (5, 20, 200))


@benchmark
def trust():
    def check(n):
        data, graph = cc.simulate("mixed", n, 12, 2.5, SEED)
        return partial(cc.check_graph, graph, data, progress=False)

    resample = partial(cc.bootstrap, n_resamples=20, progress=False)
    sweep("bootstrap of PC", lambda n: partial(resample, cc.PC(), table("mixed", n)))
    lingam = cc.DirectLiNGAM()
    sweep("bootstrap of DirectLiNGAM", lambda n: partial(resample, lingam, table("rounded", n)))
    sweep("check_graph", check)


@benchmark
def files():
    with tempfile.TemporaryDirectory() as folder:

        def read(kind, n):
            path, data = Path(folder, f"data.{kind}"), table("mixed", n)
            getattr(data, f"to_{'excel' if kind == 'xlsx' else kind}")(path, index=False)
            return partial(cc.read_table, path)

        def write(kind, d):
            path, graph = Path(folder, f"g.{kind}"), cc.simulate("gaussian", 2, d, 2.5, SEED).graph
            return partial(graph.draw if kind in ("svg", "png") else graph.save, path)

        for kind in "csv", "parquet", "xlsx":
            sweep(f"read {kind}", partial(read, kind), (500, 5000, 50_000))
        for kind in "json", "graphml", "dot", "svg", "png", "html":
            sweep(f"write {kind}, by nodes", partial(write, kind), (10, 50, 500))


@benchmark
def command_line():
    """Seconds with nothing compiled, and then at each size."""
    lines = [
        "discover mixed.csv -o g.json",
        "check mixed.csv g.json",
        "discover numbers.csv --test fisherz",
        "discover numbers.csv --orient residuals -o g.html",
        "discover numbers.csv --method lingam -o g.svg",
        *(f"test mixed.csv v1~v2|v3 --test {name}" for name in ("rcot", "cmiknn", "cci")),
    ]
    with tempfile.TemporaryDirectory() as folder:

        def prepare(line, cache, n):
            table("mixed", n).to_csv(Path(folder, "mixed.csv"), index=False)
            table("non_gaussian", n).to_csv(Path(folder, "numbers.csv"), index=False)
            command = [sys.executable, "-m", "causalci", *line.split()]
            settings = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": cache}}
            return partial(subprocess.run, command, check=True, capture_output=True, **settings)

        for number, line in enumerate(lines):
            make = partial(prepare, line, f"{folder}/{number}")
            first = timed(make(ROWS[0]))[0]
            show(line, first=first, **{f"at_{n}": timed(make(n))[0] for n in ROWS})
