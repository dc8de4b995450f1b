"""The disk cache: never stale, never corrupt, and it keeps finished work."""

import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from scipy import stats

import causalci as cc
from causalci.oracle.fingerprint import fingerprint

SLOW_TEST = """
import os, time

def slow(x, y, z):
    time.sleep(float(os.getenv("PAUSE", 0)))
    return float(abs(x[0] + y[0] + z[0].sum()) % 1) ** 30
"""


class Shifted(cc.CITest):
    def __init__(self, shift=0.0):
        self.shift = shift

    def compute(self, sample, seed):
        null = np.random.default_rng(seed).random(5)
        return cc.CIResult(np.inf, null[0] / 2 + self.shift, sample.n, null, details={"k": 3})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def data():
    return cc.simulate("gaussian", 2000, 5).data


def is_computed(data, test, **options):
    oracle = cc.Oracle(data, test, "run.db", **options)
    oracle("v0", "v1")
    return oracle.cache_info().misses == 1


def query(sql):
    with closing(sqlite3.connect("run.db", timeout=60)) as db:
        return db.execute(sql).fetchone()


def test_a_rerun_computes_nothing_and_gives_the_same_results(data, folder):
    first = cc.PC(cache="run.db").fit(data)
    assert [file.name for file in folder.iterdir()] == ["run.db"]
    second = cc.PC(cache=folder / "run.db").fit(data[data.columns[::-1]])
    assert second.oracle_.cache_info().misses == 0
    assert second.graph_.edges.equals(first.graph_.edges)
    assert cc.PC(alpha=0.02, max_depth=0, cache="run.db").fit(data).oracle_.cache_info().misses == 0


def test_a_stored_result_comes_back_whole(data):
    first, second = (cc.Oracle(data, Shifted(), "run.db").test(0, 1, [2]) for _ in range(2))
    assert first == second
    assert np.array_equal(first.null, second.null)


def test_other_data_tests_parameters_and_seeds_share_nothing(data):
    other = data.copy()
    other.iloc[1000, 2] += 1e-9
    assert is_computed(data, Shifted())
    assert is_computed(other, Shifted())
    assert is_computed(data, Shifted(0.1))
    assert is_computed(data, Shifted(), random_state=1)
    assert is_computed(data, "fisherz")
    assert is_computed(data.round(), "adaptive")
    assert is_computed(cc.Table(data.round(), categorical=["v0"]), "adaptive")
    assert not is_computed(data, Shifted())


@pytest.mark.parametrize(
    "source",
    [
        "def test(x, y, z): return VALUE",
        "def test(x, y, z, p=VALUE): return p",
        "def test(x, y, z, *, p=VALUE): return p",
        "P = VALUE\ndef test(x, y, z): return P",
        "P = {'a': [VALUE]}\ndef test(x, y, z): return max(P[k][0] for k in 'a')",
        "def make(p): return lambda x, y, z: p\ntest = make(VALUE)",
        "P = np.zeros(9999); P[5000] = VALUE\ndef test(x, y, z): return P.sum()",
        "def inner(n): return inner(n - 1) if n else VALUE\ndef test(x, y, z): return inner(2)",
        "test = partial(lambda x, y, z, p: p, p=VALUE)",
        "class T:\n def __call__(self, x, y, z): return self.p\ntest = T(); test.p = VALUE",
        "class T:\n p = VALUE\n def run(self, x, y, z): return self.p\ntest = T().run",
        "from functools import cache\n@cache\ndef f(): return VALUE\ndef test(x, y, z): return f()",
        "from scipy.stats import norm\ndef test(x, y, z): return norm.sf(VALUE)",
        "null = stats.norm(VALUE)\ndef test(x, y, z): return null.sf(0)",
        "from sklearn.svm import SVR\nM = SVR(C=VALUE)\ndef test(x, y, z): return M.C",
        "import re\nP = re.compile('VALUE')\ndef test(x, y, z): return float(P.pattern)",
        "import logging\nL = logging.getLogger('a')\ndef test(x, y, z): L.debug(''); return VALUE",
        "from types import SimpleNamespace as N\nP = N(p=VALUE)\ndef test(x, y, z): return P.p",
        "from dataclasses import dataclass\n@dataclass\nclass C:\n p: float\n"
        "c = C(VALUE)\ndef test(x, y, z): return c.p",
        "from collections import namedtuple\nc = namedtuple('C', 'p')(VALUE)\n"
        "def test(x, y, z): return c.p",
        "from enum import Enum\nclass E(Enum):\n P = VALUE\ndef test(x, y, z): return E.P.value",
        "import numba\n@numba.njit\ndef f(): return VALUE\ndef test(x, y, z): return f()",
    ],
)
def test_a_function_is_known_by_its_code_and_the_values_it_uses(source):
    def digest(value):
        names = {"__name__": "analysis", "np": np, "stats": stats, "partial": partial}
        exec(source.replace("VALUE", value), names)
        return fingerprint(cc.FunctionTest(names["test"]))

    assert digest("0.25") == digest("0.25") != digest("0.5")


def test_a_function_that_cannot_be_fingerprinted_needs_a_key(data):
    lock = threading.Lock()

    def locked(x, y, z, p=0.5):
        with lock:
            return p

    with pytest.raises(cc.InputError, match=r"lock object.*key"):
        cc.Oracle(data, locked, "run.db")
    assert is_computed(data, cc.FunctionTest(locked, key="v1"))
    assert not is_computed(data, cc.FunctionTest(locked, key="v1"))
    assert is_computed(data, cc.FunctionTest(locked, key="v2"))
    assert is_computed(data, cc.FunctionTest(partial(locked, p=0.1), key="v1"))
    assert is_computed(data, cc.FunctionTest(lambda x, y, z: 0.1, key="v1"))


@pytest.mark.parametrize("kind", ["text", "byte", "database", "newer"])
def test_a_file_that_is_not_our_cache_is_left_untouched(data, folder, kind):
    file = folder / "run.db"
    if kind == "newer":
        cc.Oracle(data, cache=file)
    if kind in ("database", "newer"):
        query("CREATE TABLE accounts (a)" if kind == "database" else "PRAGMA user_version = 99")
    else:
        file.write_text("a,b\n1,2\n" * 100 if kind == "text" else "x")
    before = file.read_bytes()
    with pytest.raises(cc.InputError, match=r"run\.db"):
        cc.PC(cache=file).fit(data)
    assert file.read_bytes() == before
    assert list(folder.iterdir()) == [file]


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_answers_before_a_failure_are_kept(data, error, n_jobs):
    def test(x, y, z):
        if z.shape[1]:
            raise error
        return 0.0

    with pytest.raises(cc.TestFailedError if error is ZeroDivisionError else error):
        cc.PC(test, cache="run.db", n_jobs=n_jobs).fit(data)
    assert query("SELECT count(*) FROM answers") == (10,)


@pytest.fixture
def start(folder, monkeypatch):
    """Starts a search on the command line, whose tests each take `pause` seconds."""
    (folder / "slow_test.py").write_text(SLOW_TEST)
    cc.simulate("gaussian", 30, 9).data.to_csv("data.csv", index=False)
    command = "-m causalci discover data.csv -q --test slow_test:slow --cache run.db".split()
    started = []

    def run(pause):
        with monkeypatch.context() as patch:
            patch.setenv("PAUSE", str(pause))
            started.append(
                subprocess.Popen(
                    [sys.executable, *command],
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    text=True,
                    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
                    preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
                )
            )
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def finish(folder, cache):
    names = {"__name__": "slow_test"}
    exec(SLOW_TEST, names)
    return cc.PC(names["slow"], cache=cache).fit(cc.read_table(folder / "data.csv"))


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_resumes(folder, start, name):
    process = start(0.1)
    cc.Oracle(np.eye(9), cache="run.db")
    while query("SELECT count(*) FROM answers") < (4,):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    process.send_signal(getattr(signal, name))
    out, err = process.communicate()
    if name == "SIGINT":
        assert (process.returncode, out, err.strip()) == (130, "", "Interrupted.")
    (kept,) = query("SELECT count(*) FROM answers")
    resumed, fresh = finish(folder, "run.db"), finish(folder, None)
    assert 0 < resumed.oracle_.cache_info().misses == fresh.oracle_.cache_info().misses - kept
    assert resumed.graph_.edges.equals(fresh.graph_.edges)
    assert query("PRAGMA integrity_check") == ("ok",)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_two_processes_share_one_file(folder, start):
    outputs = [process.communicate()[0] for process in [start(0.002), start(0.002)]]
    third = finish(folder, "run.db")
    assert outputs == [f"{third.graph_}\n"] * 2
    assert third.oracle_.cache_info().misses == 0
    assert query("PRAGMA integrity_check") == ("ok",)
