"""What benchmarks share. A benchmark is a function that prints its figures with `show`."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import causalci as cc

BENCHMARKS = {}


def benchmark(function):
    """Register a function under the name module.function."""
    BENCHMARKS[f"{function.__module__}.{function.__name__}"] = function
    return function


class Skipped(Exception):
    """The benchmark needs something that this machine lacks."""


def data_folder():
    if "CAUSALCI_DATA" not in os.environ:
        raise Skipped("CAUSALCI_DATA is not set")
    return Path(os.environ["CAUSALCI_DATA"])


def timed(job, repeats=1, warm=False):
    """The median seconds of `repeats` calls, after an untimed one if `warm`; and the result."""
    if warm:
        job()
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds)), result


def isolated(setup, job):
    """Seconds for the code `job`, and peak megabytes, in a fresh process that ran `setup`."""
    script = (
        f"import time\nimport numpy as np\nimport causalci as cc\n{setup}\n"
        f"began = time.perf_counter()\n{job}\nseconds = time.perf_counter() - began\n"
        "print(seconds, open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    done = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True)
    seconds, kilobytes = map(float, done.stdout.split()[-2:])
    return seconds, kilobytes / 1024


def show(job, **figures):
    cells = (f"{key} {f'{v:.4g}' if isinstance(v, float) else v}" for key, v in figures.items())
    print(f"{job}: {', '.join(cells)}", flush=True)


def show_race(job, ours, peer, **figures):
    show(job, seconds=ours, peer_seconds=peer, ratio=peer / ours, **figures)


def show_calibration(job, test, n_null, n_dependent, families="core", n=(300, 2000), dz=(1, 3, 6)):
    """Level and size-corrected power over every family, `n` and `dz`.

    Among many cells some are high by chance, so a sound test's worst get 200 fresh draws.
    """
    study = cc.check_test(test, families, n, dz, n_null, n_dependent, progress=False)
    assert not study.refused, study.refused
    cells = study.cells()
    rates = cells.false_positive_rate
    show(
        job,
        cells=len(cells),
        null_draws=n_null,
        mean_rate=rates.mean(),
        worst_rate=rates.max(),
        worst_cell=" ".join(map(str, rates.idxmax())),
        rate_at_1_percent=study.cells(0.01).false_positive_rate.mean(),
        power=cells.power.mean(),
    )
    for cell, rate in rates[(rates > 0.15) & (rates.mean() < 0.08)].items():
        again = cc.check_test(test, *cell, 200, 0, random_state=1, progress=False)
        fresh = again.table.false_positive_rate.item()
        show(f"    {' '.join(map(str, cell))}", rate=rate, in_fresh_draws=fresh)
