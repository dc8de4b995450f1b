"""PC with the classical tests, start-up, and the public data sets."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import benchmark, data_folder, isolated, show, show_race, timed

import causalci as cc

sys.path.append(str(Path(__file__).parents[1]))
from test_real_data import DATA_SETS


@benchmark
def fisher_z():
    from causallearn.search.ConstraintBased.PC import pc

    for seed in range(3):
        data = cc.simulate("gaussian", 5000, 100, 3, seed).data
        ours, _ = timed(partial(cc.PC("fisherz").fit, data), 15, warm=True)
        peer, _ = timed(partial(pc, data.to_numpy(), 0.01, show_progress=False))
        show_race(f"n = 5,000, d = 100, seed {seed}", ours, peer)


@benchmark
def fisher_z_wide():
    data = cc.simulate("gaussian", 5000, 1000, 3).data
    ours, _ = timed(partial(cc.PC("fisherz").fit, data), 5, warm=True)
    floor, _ = timed(partial(np.corrcoef, data.to_numpy(), rowvar=False), 5, warm=True)
    setup = "data = cc.simulate('gaussian', 5000, 1000, 3).data"
    peak = isolated(setup, "cc.PC('fisherz').fit(data)")[1]
    show("n = 5,000, d = 1,000", seconds=ours, times_corrcoef=ours / floor, peak_megabytes=peak)


@benchmark
def chi_squared():
    from causallearn.search.ConstraintBased.PC import pc

    data = cc.read_table(data_folder() / "causal-learn-pc/hepar2/hepar2.txt")
    search = cc.PC("chi2", alpha=0.05)
    ours, _ = timed(partial(search.fit, data.astype("category")), 5, warm=True)
    peer, _ = timed(partial(pc, data.to_numpy(float), 0.05, "chisq", show_progress=False))
    show_race("hepar2", ours, peer)


@benchmark
def start_up():
    with tempfile.TemporaryDirectory() as folder:
        settings = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": folder}}
        run = partial(subprocess.run, check=True, capture_output=True, **settings)
        example = "-m causalci discover --example diabetes -o graph.svg".split()
        show("import", seconds=timed(partial(run, [sys.executable, "-c", "import causalci"]), 5)[0])
        first, later = (timed(partial(run, [sys.executable, *example]), k)[0] for k in (1, 5))
        show("the README's example", first=first, later=later)


@benchmark
def public_data():
    cc.PC().fit(cc.simulate("sensors", 200).data)
    for name, knowledge in DATA_SETS:
        file = data_folder() / name
        data, search = cc.read_table(file), cc.PC(progress=False)
        search.set_params(knowledge=knowledge and file.with_name(knowledge))
        seconds, _ = timed(partial(search.fit, data))
        show(file.name, shape=data.shape, seconds=seconds, edges=len(search.graph_.links()))
