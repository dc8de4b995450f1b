"""The command line, as a user meets it."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import causalci as cc
from causalci.citests.registry import BUILT_IN
from causalci.cli import main
from causalci.simulation.graphs import FAMILIES

EDGES = "a -> c\nb -> c\nc -> d\n"
TRUTH = cc.CausalGraph("abcd", map(tuple, ["ac", "bc", "cd"]))


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    frame = cc.simulate("non_gaussian", 1500, graph=TRUTH).data
    frame.to_csv("data.csv", index=False)
    TRUTH.save("truth.json")
    return frame


def invoke(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def run(line):
    result = invoke(line)
    assert result.exit_code == 0, result.stderr
    return result


def test_discover_prints_edges_and_writes_every_output():
    result = run("discover data.csv -q -o g.svg -o g.json --output g.html")
    assert (result.stdout, result.stderr) == (EDGES, "")
    assert cc.CausalGraph.load("g.json") == TRUTH
    assert "<svg" in Path("g.svg").read_text()
    assert "data.csv" in Path("g.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "line",
    [
        "data.csv --columns a b c",
        "data.csv --columns a,b,c",
        "data.csv --columns 'a, b' c",
        "data.csv --columns=a b --columns c",
        "--columns a b c data.csv",
        "--columns a b c -- data.csv",
        "--drop d --missing -999 -1 -j1 data.csv",
    ],
)
def test_lists_can_be_written_every_usual_way(line):
    assert run(f"discover --test fisherz {line}").stdout == "a -> c\nb -> c\n"


def test_a_column_may_hold_a_comma_or_be_named_like_a_file(data):
    data.set_axis(["a, kg", "b", "truth.json", "d"], axis=1).to_csv("odd.csv", index=False)
    result = run("""discover odd.csv --columns '"a, kg"' truth.json""")
    assert result.stdout == "a, kg -- truth.json\n"


def test_options_reach_the_search():
    Path("k.txt").write_text("requiredirect\na b\n")
    run(
        "discover data.csv --test rcot --set prewhiten=false --alpha 0.02 --max-depth 1 --seed 3 "
        "--colliders maxp --time-limit 500 --jobs 1 --knowledge k.txt --cache run.db -o g.json"
    )
    settings = cc.CausalGraph.load("g.json").info["settings"]
    expected = {"alpha": 0.02, "max_depth": 1, "colliders": "maxp", "random_state": 3}
    expected |= {"test": "RCoT(prewhiten=False)", "knowledge": {"required": [["a", "b"]]}}
    assert {key: settings[key] for key in expected} == expected
    assert Path("run.db").stat().st_size


def test_options_reach_the_reader(data):
    data = data.rename(columns={"a": "ä"}).assign(e=[1, 2, -999] * 500)
    text = data.to_csv(sep=";", decimal=",", index=False)
    Path("local.txt").write_text(f"a;b;c;d;e\n{text}", encoding="cp1252")
    options = "--sep ';' --decimal , --encoding cp1252 --skip 1 --missing -999 --categorical e"
    assert "ä -> c" in run(f"discover local.txt {options} -o g.json").stdout
    assert cc.CausalGraph.load("g.json").info["categorical"] == ["e"]


@pytest.mark.parametrize("options", ["--method lingam --prune auto", "--orient residuals"])
def test_non_gaussian_noise_directs_a_lone_edge(options):
    assert run(f"discover data.csv --columns c d {options}").stdout == "c -> d\n"


def test_bootstrap_gives_frequencies():
    result = run("discover data.csv --test fisherz --bootstrap 20 -o g.csv -o g.html")
    assert result.stdout == EDGES
    assert "100%  c -> d" in result.stderr
    assert "frequency" in Path("g.csv").read_text()


def test_explain_and_reference():
    cc.CausalGraph("abcd", map(tuple, ["ac", "bc"])).save("old.dot")
    result = run("discover data.csv --explain a d --reference old.dot -o g.svg")
    assert result.stdout.startswith(f"{EDGES}\nNo edge between a and d.")
    assert "SHD 1: 0 missing, 1 extra" in result.stderr
    assert "not in the reference" in Path("g.svg").read_text()


@pytest.mark.parametrize("name", ["diabetes", *FAMILIES])
def test_examples(name):
    result = run(f"discover --example {name} --max-depth 1 -o g.json")
    assert result.stdout == f"{cc.CausalGraph.load('g.json')}\n"
    assert ("SHD" in result.stderr) == (name != "diabetes")


def test_warnings_and_an_empty_result_go_to_standard_error(data):
    data.assign(flat=1).to_csv("flat.csv", index=False)
    result = run("discover flat.csv -q --columns a flat")
    assert not result.stdout
    assert result.stderr.splitlines() == [
        "Warning: Column 'flat' is constant or empty, so it can have no edges.",
        "No edges were found.",
    ]


@pytest.mark.parametrize("source", ["cli_own", "more/cli_other.py"])
def test_a_function_from_the_users_folder(source):
    Path("more").mkdir()
    Path(source).with_suffix(".py").write_text("def fixed(x, y, z, p=0.5):\n    return p\n")
    assert not run(f"discover data.csv --test {source}:fixed").stdout
    assert run(f"discover data.csv --test {source}:fixed --set p=0").stdout.count(" -- ") == 6


def test_one_test_reads_only_its_columns(data):
    data.assign(note=[f"visit {i}" for i in data.index]).to_csv("notes.csv", index=False)
    result = run("test --continuous a notes.csv 'd ~ a | c' --test fisherz --plot null.png")
    assert f"{cc.Oracle(data, 'fisherz')('a', 'd', ['c']):.6g}" in result.stdout
    assert Path("null.png").read_bytes().startswith(b"\x89PNG")


def test_check_prints_the_librarys_verdict(data):
    wrong = cc.CausalGraph("abcd", map(tuple, ["ac", "cb", "cd"]))
    wrong.save("wrong.dot")
    assert run("check data.csv wrong.dot").stdout == f"{cc.check_graph(wrong, data)}\n"


def test_tests_and_version():
    listed = run("tests").stdout
    assert set(BUILT_IN) <= set(listed.splitlines())
    assert listed.count("assumes") == listed.count("  cost ") == len(BUILT_IN)
    assert run("--version").stdout == f"causalci {cc.__version__}\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("discover", "FILE or --example"),
        ("discover data.csv --example diabetes", "FILE or --example"),
        ("discover gone.csv", "Cannot read gone.csv"),
        ("discover .", "Cannot read ."),
        ("discover --example diabetis", "Did you mean 'diabetes'"),
        ("discover --example diabetes --sep ,", "--sep is for reading a file"),
        ("discover --example diabetes --drop weight", "'weight'"),
        ("discover data.csv --columns a z", "Unknown column: 'z'"),
        ("discover data.csv --alpha 5", "alpha"),
        ("discover data.csv --jobs 0", "n_jobs"),
        ("discover data.csv --test fisher", "Did you mean 'fisherz'"),
        ("discover data.csv --test chi2", "need categories"),
        ("discover data.csv --test nowhere:f", "No module named 'nowhere'"),
        ("discover data.csv --test math:sin", "The test sin failed on x ="),
        ("discover data.csv --test math:pi", "test must be"),
        ("discover data.csv --test rcot --set prewhite=1", "Did you mean 'prewhiten'"),
        ("discover data.csv --test cmiknn --set n_permutations=many", "n_permutations"),
        ("discover data.csv --set k=1", "no parameters"),
        ("discover data.csv --set k", "KEY=VALUE"),
        ("discover data.csv --measure hsic", "--measure needs --method lingam"),
        ("discover data.csv --method lingam --max-depth 0", "--max-depth needs --method pc"),
        ("discover data.csv --knowledge gone.txt", "gone.txt"),
        ("discover data.csv --cache data.csv", "as a cache"),
        ("discover data.csv --cache gone/run.db", "as a cache"),
        ("discover data.csv -o ./data.csv", "overwrite the input"),
        ("discover data.csv --reference truth.json -o truth.json", "overwrite the input"),
        # The test would fail, so these are refused before the search.
        ("discover data.csv --test math:sin -o g.jpeg", "extension"),
        ("discover data.csv --test math:sin -o gone/g.svg", "does not exist"),
        ("discover data.csv --test math:sin --explain a z", "'z'"),
        ("test data.csv 'a b'", "formula"),
        ("test data.csv 'a ~ z'", "'z'"),
        ("test data.csv 'a ~ a'", "'a'"),
        ("test data.csv 'a ~ b' --plot data.csv", "extension"),
        ("check data.csv gone.json", "gone.json"),
        ("check data.csv data.csv", "data.csv"),
    ],
)
def test_a_mistake_is_one_message(line, message):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    result = invoke(line)
    assert result.exit_code
    assert not result.stdout
    assert message in result.stderr.splitlines()[-1]
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_a_link_to_the_input_is_not_overwritten():
    os.link("data.csv", "same.csv")
    assert "overwrite the input" in invoke("discover data.csv -o same.csv").stderr


def test_a_closed_pipe_is_silent_and_the_files_are_written():
    reader, writer = os.pipe()
    os.close(reader)
    command = "-m causalci discover data.csv -q --test fisherz -o g.json".split()
    done = subprocess.run([sys.executable, *command], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""
    assert json.loads(Path("g.json").read_text())


def test_a_scheduler_runs_a_function_that_only_the_client_can_import():
    distributed = pytest.importorskip("distributed")
    code = f"import os\ndef away(x, y, z):\n    return float(os.getpid() == {os.getpid()})\n"
    Path("own").mkdir()
    Path("own/cli_remote.py").write_text(code)
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster:
        address = cluster.scheduler_address
        line = f"discover data.csv --test own/cli_remote.py:away --scheduler {address}"
        assert run(line).stdout.count(" -- ") == 6
