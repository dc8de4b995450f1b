import os
import signal
import sqlite3
import threading
import uuid
from contextlib import closing

import joblib
import pandas as pd
import pytest

import causalci as cc
from causalci.workers import Workers


@pytest.fixture(scope="module")
def data():
    return cc.simulate("gaussian", n=300, d=6).data


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["loky", "dask"])
def backend(request):
    if request.param == "dask":
        request.getfixturevalue("client").wait_for_workers(2)
    return lambda: joblib.parallel_config(request.param)


def correlation_test(before=None):
    """A closure, as a test from a notebook would be: workers cannot import it."""

    def test(x, y, z):
        import numpy as np
        from scipy import stats

        if before is not None:
            before(z)
        design = np.column_stack([np.ones(len(x)), z])
        left = [v - design @ np.linalg.lstsq(design, v)[0] for v in (x, y)]
        return stats.pearsonr(*left).pvalue

    return cc.FunctionTest(test, key="correlation")


def cached_rows(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT * FROM answers ORDER BY scope, query").fetchall()


@pytest.mark.parametrize("name", ["threading", "sequential", "multiprocessing"])
def test_map_keeps_the_order(name):
    with joblib.parallel_config(name), Workers(2, 10) as workers:
        assert workers.map(lambda base, k: base + k, range(40)) == list(range(10, 50))


def test_only_the_outermost_use_is_parallel():
    with Workers(2) as workers:
        assert workers.map(lambda *_: Workers(4).count, range(3)) == [1, 1, 1]


def test_each_worker_process_receives_the_shared_object_once(backend, tmp_path):
    def arrive():
        (tmp_path / f"{os.getpid()} {uuid.uuid4().hex}").touch()

    class Traced:
        def __reduce__(self):
            return arrive, ()

    with backend(), Workers(2, Traced()) as workers:
        used = {pid for _ in range(3) for pid in workers.map(lambda *_: os.getpid(), range(20))}
    assert os.getpid() not in used
    assert sorted(int(file.name.split()[0]) for file in tmp_path.iterdir()) == sorted(used)


def test_pc_and_its_cache_are_the_same_in_other_processes(backend, data, tmp_path):
    local = cc.PC(correlation_test(), cache=tmp_path / "local.db", n_jobs=1).fit(data)
    here = os.getpid()

    def elsewhere(_):
        assert os.getpid() != here

    with backend():
        remote = cc.PC(correlation_test(elsewhere), cache=tmp_path / "far.db", n_jobs=2).fit(data)
    pd.testing.assert_frame_equal(remote.graph_.edges, local.graph_.edges)
    assert cached_rows(tmp_path / "far.db") == cached_rows(tmp_path / "local.db")


def test_the_bootstrap_is_the_same_and_workers_leave_the_cache_alone(backend, data, tmp_path):
    local = cc.bootstrap(cc.PC(correlation_test()), data, 6, n_jobs=1)
    with backend():
        search = cc.PC(correlation_test(), cache=tmp_path / "far.db")
        remote = cc.bootstrap(search, data, 6, n_jobs=2)
    pd.testing.assert_frame_equal(remote.edges, local.edges)
    assert len({row[0] for row in cached_rows(tmp_path / "far.db")}) == 1  # the whole data's


def test_a_failure_in_a_worker_names_the_query_and_spoils_nothing(backend, data, recwarn):
    def fail(z):
        if z.shape[1]:
            raise RuntimeError("no conditioning")

    with backend():
        with pytest.raises(cc.TestFailedError, match=r"x = 'v\d'.*no conditioning"):
            cc.PC(correlation_test(fail), n_jobs=2).fit(data)
        with Workers(2, 1) as workers:
            assert workers.map(lambda one, k: one + k, range(3)) == [1, 2, 3]
    assert not [warning for warning in recwarn if warning.category is UserWarning]


def test_a_test_that_cannot_be_pickled_is_explained(backend, data):
    lock = threading.Lock()
    with backend(), pytest.raises(cc.InputError, match=r"cannot be sent.*lock"):
        cc.PC(correlation_test(lambda _: lock.locked()), n_jobs=2).fit(data)


def test_nothing_is_left_on_the_cluster(client, data):
    with joblib.parallel_config("dask"):
        cc.PC(correlation_test()).fit(data)
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert len(plugins) == 2 and "causalci" not in str(plugins)


@pytest.mark.parametrize("job", ["search", "bootstrap"])
def test_killing_a_worker_midway_changes_nothing(client, data, tmp_path, job):
    here, marker = os.getpid(), tmp_path / "killed"
    rows = len(data) if job == "search" else round(0.632 * len(data))

    def die_once(z):
        if z.shape == (rows, 1) and os.getpid() != here:
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    def run():
        search = cc.PC(correlation_test(die_once))
        if job == "search":
            return search.fit(data).graph_.edges
        return cc.bootstrap(search, data, 6).edges

    local = run()
    client.wait_for_workers(2)
    with joblib.parallel_config("dask"):
        pd.testing.assert_frame_equal(run(), local)
    assert marker.exists()
