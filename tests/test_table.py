"""Column types, validation, and degenerate data under PC."""

import numpy as np
import pandas as pd
import pytest

import causalci as cc

both_tests = pytest.mark.parametrize("test", ["fisherz", "adaptive"])


@pytest.fixture
def data():
    dag = cc.CausalGraph("abcd", map(tuple, ["ac", "bc", "cd"]))
    return cc.simulate("gaussian", 600, graph=dag).data


def fit_with_warnings(data, test):
    with pytest.warns(cc.DataWarning) as caught:
        pc = cc.PC(test).fit(data)
    return pc, [str(warning.message) for warning in caught]


def test_types_come_from_dtypes_unless_declared():
    frame = pd.DataFrame(
        {
            "bool": [True, False] * 6,
            "category": pd.Categorical([1, 2, 3] * 4),
            "float": np.arange(12.0),
            "int": [1, 2, 3, 4] * 3,
            "nullable": pd.array([1, None, 3] * 4, dtype="Int64"),
            "text": ["None", "b", None] * 4,
        }
    )
    assert cc.Table(frame).levels.tolist() == [2, 3, 0, 0, 0, 2]
    assert cc.Table(frame, ["int"], ["category"]).levels.tolist() == [2, 0, 0, 4, 0, 2]
    assert cc.Oracle(frame[["bool", "text"]]).ci_test.name == "chi2"
    assert cc.Oracle(frame).ci_test.name == "adaptive"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda d: d.assign(b=d.b.mask(d.index == 4, np.inf)),
            "'b' has an infinite value in row 5",
        ),
        (lambda d: d.set_axis(list("abca"), axis=1), "Duplicate column names: 'a'"),
        (lambda d: d[:0], "no rows"),
        (lambda d: d[:3], "Too few rows"),
        (lambda d: d[["a"]], "only one column"),
        (lambda d: d.assign(id=[f"p{i}" for i in d.index]), "'id'.*drop it"),
        (lambda d: d.assign(day=pd.date_range("2020", periods=len(d))), "'day'.*dates"),
        (lambda d: d.assign(day=["2020-01-01", "2020-01-02", "2020-01-03"] * 200), "'day'.*dates"),
        (lambda d: d.assign(b=d.b.astype(object).mask(d.index == 4, "oops")), "'b'.*'oops'"),
        (lambda d: d.assign(b=d.b.round().astype(str)), "'b'.*stored as text"),
        (lambda d: d.assign(b=[[1]] * len(d)), "'b' holds lists"),
        (lambda d: "data.csv", "read_table"),
        (lambda d: np.zeros((9, 2, 2)), "2-D array"),
    ],
)
def test_unusable_data_gets_its_cause_named(data, spoil, message):
    with pytest.raises(cc.InputError, match=message):
        cc.PC().fit(spoil(data))


@both_tests
@pytest.mark.parametrize("value", [0.1, np.nan, "same"])
def test_a_constant_column_is_isolated_with_one_warning(data, test, value):
    pc, messages = fit_with_warnings(data.assign(flat=value), test)
    assert ["'flat'" in message for message in messages] == [True]
    assert "flat" in pc.graph_.nodes
    assert pc.graph_.links() == cc.PC(test).fit(data).graph_.links()


@both_tests
def test_a_column_constant_among_the_complete_rows(data, test):
    late = data.index >= 300
    data = data.assign(a=data.a.mask(late), flat=data.b.where(late, 1.0))
    pc, messages = fit_with_warnings(data, test)
    assert ["'flat'" in message for message in messages] == [True]
    assert pc.explain("a", "flat").startswith("No edge")


@both_tests
def test_a_copy_of_a_column_separates_nothing(data, test):
    pc, messages = fit_with_warnings(data.assign(twin=2 * data.c + 1), test)
    assert ["'c', 'twin' duplicate" in message for message in messages] == [True]
    assert not pc.explain("c", "d").startswith("No edge")
    with pytest.raises(cc.UntestableError, match="determined"):
        pc.oracle_("c", "d", ["twin"])


@both_tests
def test_an_exact_sum_separates_nothing(data, test):
    data = data.assign(c=data.a + data.b, d=data.d + data.a + data.b)
    pc, messages = fit_with_warnings(data, test)
    assert ["'a', 'b', 'c'" in message for message in messages] == [True]
    assert {("a", "c"), ("b", "c")} <= set(pc.graph_.to_networkx().edges)
    with pytest.raises(cc.UntestableError, match="determined"):
        pc.oracle_("c", "d", ["a", "b"])


@pytest.mark.parametrize("test", ["chi2", "adaptive"])
def test_a_relabelled_copy_of_a_category_separates_nothing(data, test):
    data = data.apply(pd.qcut, q=3, labels=list("lmh"))
    pc, messages = fit_with_warnings(data.assign(twin=data.c.str.upper()), test)
    assert ["'c', 'twin' duplicate" in message for message in messages] == [True]
    assert not pc.explain("c", "d").startswith("No edge")


@both_tests
def test_more_columns_than_rows(test):
    data = cc.simulate("gaussian", 40, 60).data
    data["v1"] = data.v0 + 0.1 * data.v1
    graph = cc.PC(test, 0.05).fit(data).graph_
    assert graph.adjacency().loc[["v0", "v1"], ["v0", "v1"]].any(axis=None)


@both_tests
def test_each_test_uses_its_own_complete_rows(data, test):
    data.loc[:99, "a"] = data.loc[50:199, "b"] = np.nan
    oracle = cc.Oracle(data, test)
    assert [oracle.test(f).n for f in ("c ~ d", "a ~ d", "a ~ d | b")] == [600, 500, 400]
    assert oracle("a", "d", ["b"]) == pytest.approx(cc.Oracle(data[200:], test)("a", "d", ["b"]))


@pytest.mark.parametrize("test", ["fisherz", "adaptive", "chi2", lambda x, y, z: 1.0])
def test_too_few_shared_rows_is_not_independence(data, test):
    data = data.round()
    data.loc[:299, "a"] = data.loc[303:, "b"] = np.nan
    pc, messages = fit_with_warnings(data, test)
    assert any("Too few complete rows to test 'a and b'" in message for message in messages)
    assert "could not be tested" in pc.explain("a", "b")
    assert not pc.explain("a", "b").startswith("No edge")
    with pytest.raises(cc.UntestableError, match="Too few rows: 3"):
        pc.oracle_("a", "b")


@both_tests
@pytest.mark.parametrize("missing", [False, True])
def test_units_and_shifts_change_nothing(data, test, missing):
    data.loc[: 20 if missing else -1, "c"] = np.nan
    moved = data.assign(a=data.a * 1e-12, b=data.b * 1e15, c=data.c + 1e9, d=-data.d)
    first, second = (cc.PC(test).fit(frame) for frame in (data, moved))
    assert first.graph_ == second.graph_
    assert first.oracle_("a", "d", ["c"]) == pytest.approx(second.oracle_("a", "d", ["c"]), 1e-3)


@pytest.mark.parametrize("test", ["chi2", "adaptive"])
def test_labels_and_their_order_change_nothing(data, test):
    data = data.apply(pd.qcut, q=3, labels=list("lmh"))
    other = data.assign(
        a=data.a.cat.rename_categories(list("zxy")), c=data.c.cat.reorder_categories(list("hlm"))
    )
    assert cc.PC(test).fit(other).graph_.edges.equals(cc.PC(test).fit(data).graph_.edges)
