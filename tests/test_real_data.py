"""Every public data set runs from the command line with its knowledge."""

import pytest
from click.testing import CliRunner

import causalci as cc
from causalci.cli import main

DATA_SETS = [
    ("abalone/abalone.continuous.txt", None),
    ("abalone/abalone.mixed.maximum.3.txt", "abalone.knowledge.corrected.txt"),
    ("auto-mpg/auto-mpg.data.mixed.max.3.categories.txt", "auto-mpg.knowledge.txt"),
    ("college-plans/college-plans.discrete.txt", None),
    ("prostate/prostate.data", None),
    ("sachs/sachs.observational.853.txt", None),
    ("sachs/sachs.2005.continuous.txt", "sachs.2005.knowledge.txt"),
    (
        "sachs/sachs.2005.continuous.discrete.experimental.mixed.maximum.2.txt",
        "tiers.knowledge.txt",
    ),
    (
        "student-performance/student-performance.data.mixed.maximum.3.txt",
        "student-performance.knowledge.txt",
    ),
    ("wine-quality/winequality-red.continuous.txt", "wine.quality.knowledge.txt"),
    ("wine-quality/winequality-white.continuous.txt", "wine.quality.knowledge.txt"),
    ("wine-quality/winequality-red-white.mixed.maximum.2.txt", "wine.quality.knowledge.txt"),
    ("causal-learn-pc/asia/asia.txt", None),
]


def discover(*words):
    return CliRunner().invoke(main, ["discover", *map(str, words)], catch_exceptions=False)


@pytest.mark.parametrize(("name", "knowledge"), DATA_SETS)
def test_the_graph_is_true_to_the_knowledge(data_dir, tmp_path, name, knowledge):
    file = data_dir / name
    options = ["--knowledge", file.with_name(knowledge)] if knowledge else []
    # The large sets are dense; the benchmarks run them in full.
    shallow = ["--max-depth", 1] if file.stat().st_size > 60_000 else []
    result = discover(file, *options, *shallow, "-o", tmp_path / "g.json")
    assert result.exit_code == 0, result.stderr
    graph = cc.CausalGraph.load(tmp_path / "g.json")
    assert len(graph.links()) >= 3
    if knowledge:
        constraints = cc.Knowledge.load(options[1]).over(graph.nodes)
        adjacency = graph.adjacency().to_numpy(bool)
        assert adjacency[constraints.required].all()
        assert not adjacency[constraints.forbidden].any()


def test_knowledge_with_wrong_names_says_which(data_dir):
    folder = data_dir / "abalone"
    knowledge = folder / "abalone.knowledge.txt"
    result = discover(folder / "abalone.mixed.maximum.3.txt", "--knowledge", knowledge)
    assert result.exit_code == 1
    assert "'Hei', 'Len', 'ShkW', 'ShlW', 'VisW', 'WhW'" in result.stderr
