"""Queries, custom tests, and answers that depend on nothing but the data and the seed."""

import itertools
import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import causalci as cc
from causalci.citests.registry import available


class Dice(cc.CITest):
    """Its answer shows both the seed and which column played x."""

    def compute(self, sample, seed):
        return cc.CIResult(sample.x[0].values[0], np.random.default_rng(seed).random(), sample.n)


@pytest.fixture(scope="module")
def data():
    return cc.simulate("gaussian", 200, 6).data


def test_names_positions_and_formulas_are_one_query(data):
    oracle = cc.Oracle(data[data.columns[::-1]], Dice())
    answers = {
        oracle("v0", "v1", ["v2", "v3"]),
        oracle("v1", "v0", {"v3", "v2"}),
        oracle(5, 4, np.array([2, 3])),
        oracle.test("v1 ~ v0 | v3 + v2").pvalue,
        oracle.test("v0~v1+v2+v3").pvalue,
    }
    assert len(answers) == 1
    assert oracle.cache_info()[:2] == (4, 1)


def test_an_array_is_queried_by_position(data):
    by_name = cc.Oracle(data, "fisherz")("v0", "v1", "v2")
    assert cc.Oracle(data.to_numpy(), "fisherz")(0, 1, [2]) == by_name


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (("v0", "v11"), "Did you mean 'v1'"),
        ((0, 6), "Unknown column: 6"),
        (("v0", "v1", ["v0"]), "'v0' appears twice"),
        (("v0 v1",), "formula"),
    ],
)
def test_a_bad_query_is_named(data, query, message):
    with pytest.raises(cc.InputError, match=message):
        cc.Oracle(data).test(*query)


def test_answers_ignore_call_order_and_column_order(data):
    pairs = list(itertools.combinations(data.columns, 2))
    first, second = cc.Oracle(data, Dice()), cc.Oracle(data[data.columns[::-1]], Dice())
    results = [first.test(a, b) for a, b in pairs]
    assert results[::-1] == [second.test(b, a) for a, b in pairs[::-1]]
    assert len({result.pvalue for result in results}) == len(pairs)
    assert cc.Oracle(data, Dice(), random_state=1)("v0", "v1") != first("v0", "v1")


@pytest.mark.parametrize("test", [Dice(), "adaptive", "fisherz"])
def test_workers_change_nothing_and_the_global_generator_is_left_alone(data, test):
    before = repr(np.random.get_state())  # noqa: NPY002
    one, four = (cc.PC(test, 0.7, n_jobs=n_jobs).fit(data).graph_ for n_jobs in (1, 4))
    assert one.edges.equals(four.edges)
    assert repr(np.random.get_state()) == before  # noqa: NPY002


def test_another_process_and_hash_seed_change_nothing():
    code = "cc.PC(alpha=0.2).fit(cc.simulate('mixed', 200, 8, 3).data).graph_.edges.to_csv()"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    command = [sys.executable, "-c", f"import causalci as cc; print({code}, end='')"]
    assert subprocess.check_output(command, env=environment, text=True) == eval(code)


def test_a_second_search_reuses_the_oracles_answers(data):
    oracle = cc.Oracle(data, Dice())
    assert cc.PC(alpha=0.5).fit(oracle).oracle_ is oracle
    misses = oracle.cache_info().misses
    cc.PC(alpha=0.5).fit(oracle)
    assert oracle.cache_info().misses == misses > 0


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("known", [0, 0.5, 1])
def test_a_pairs_queries_end_at_the_first_that_separates_whatever_is_known(data, n_jobs, known):
    rows = [row for row in itertools.permutations(range(6), 3) if row[0] < row[1]]
    plain, oracle = cc.Oracle(data, Dice()), cc.Oracle(data, Dice())
    expected, separated = {}, set()
    for a, b, c in rows:
        if (a, b) not in separated:
            expected[a, b, c] = plain(a, b, [c])
            if expected[a, b, c] > 0.7:
                separated.add((a, b))
    asked_before = list(itertools.compress(rows, np.random.default_rng(0).random(60) < known))
    for a, b, c in asked_before:
        oracle(a, b, [c])
    (x, y, z), heard = np.array(rows).T, []
    with oracle.batches(n_jobs, lambda count: not heard.append(count)) as ask:
        pvalues = ask(x, y, z[:, None], enough=0.7)[1]
    assert 15 < len(expected) < sum(heard) == len(rows)
    np.testing.assert_array_equal(pvalues, [expected.get(row, np.nan) for row in rows])
    assert oracle.cache_info().misses == len({*expected, *asked_before})


def test_one_slow_test_does_not_hold_up_another_pairs_next_set(data):
    moved_on = threading.Event()

    class Waiting(cc.CITest):
        def compute(self, sample, seed):
            if sample.z[0].name == "v5":
                moved_on.set()
            assert sample.z[0].name != "v3" or moved_on.wait(30)
            time.sleep(0.06)  # long enough to be sent out singly, on threads
            return cc.CIResult(1.0, 0.0, sample.n)

    with cc.Oracle(data, Waiting()).batches(2) as ask:
        pvalues = ask(np.zeros(3, int), np.array([1, 2, 2]), np.array([[3], [4], [5]]), 0.05)[1]
    assert (pvalues < 0.05).all()


def test_a_function_gets_copies_in_the_documented_shapes(data):
    shapes = []

    def test(x, y, z):
        shapes.append((x.shape, y.shape, z.shape))
        x[:] = 0
        return 1.5, np.float32(0.25)

    oracle = cc.Oracle(data, test)
    assert (oracle.test(0, 1).statistic, oracle(0, 1, [2, 3])) == (1.5, 0.25)
    assert shapes == [((200,), (200,), (200, 0)), ((200,), (200,), (200, 2))]
    assert np.array_equal(oracle.table.values, data.to_numpy().T)


@pytest.mark.parametrize("bad", [np.nan, True, np.True_, 1.5, -0.1, None, "0.5", KeyError("oops")])
def test_a_failing_function_names_the_query_and_keeps_finished_work(data, bad):
    def test(x, y, z):
        if z.shape[1] and isinstance(bad, Exception):
            raise bad
        return bad if z.shape[1] else 0.0

    oracle = cc.Oracle(data, test)
    with pytest.raises(cc.TestFailedError, match=r"x = 'v\d', y = 'v\d', z = \['v\d'\]"):
        cc.PC().fit(oracle)
    assert oracle.cache_info().size == 15


def test_an_alpha_below_the_permutations_reach_still_finds_edges(data):
    data = data[["v0"]].assign(echo=data.v0 + 0.1 * data.v1)
    graph = cc.PC(cc.CMIknn(n_permutations=19), alpha=0.01).fit(data).graph_
    assert str(graph) == "echo -- v0"


def test_other_packages_register_tests_by_entry_point(data, tmp_path, monkeypatch):
    (tmp_path / "quarter_plugin.py").write_text("def quarter(x, y, z):\n    return 0.25\n")
    (info := tmp_path / "quarter_plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: quarter_plugin\nVersion: 1\n")
    entries = "[causalci.tests]\nquarter = quarter_plugin:quarter\nbroken = quarter_plugin:gone\n"
    (info / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(tmp_path)
    assert "quarter" in available()
    assert cc.Oracle(data, "quarter")(0, 1) == 0.25
    with pytest.raises(cc.InputError, match="Cannot load the test 'broken'"):
        cc.Oracle(data, "broken")


def test_every_public_name_exists_and_the_import_loads_none_of_them():
    assert all(getattr(cc, name) for name in cc.__all__)
    code = "import sys, causalci.cli; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
