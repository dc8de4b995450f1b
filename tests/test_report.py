import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pandas as pd
import pytest

import causalci as cc
from causalci.graph.drawing import edge_id, node_id

HOSTILE = ["</script><b>x", '"><img src=x onerror=alert(1)>', "--><i>&amp; 温度", "</title>\\"]
TRUTH = cc.CausalGraph(HOSTILE, [HOSTILE[::2], HOSTILE[1:3], HOSTILE[2:]])


class Page(HTMLParser):
    """The tags, attributes and visible text of a file, and the text of each section."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.sections, self.blocks = [], [], {}, []
        self._section = None
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        if tag in ("section", "script"):
            self._section = dict(attributes).get("id")

    def handle_data(self, text):
        self.sections[self._section] = self.sections.get(self._section, "") + text
        if self.tags[-1:] == ["pre"]:
            self.blocks.append(text)


@pytest.fixture(scope="module")
def data():
    return cc.simulate("gaussian", 1500, graph=TRUTH).data.assign(flat=0.0)


@pytest.fixture(scope="module")
def stability(data):
    known = cc.Knowledge(forbidden=[HOSTILE[:1:-1]])
    with pytest.warns(cc.DataWarning):
        return cc.bootstrap(cc.PC(cc.FisherZ(), 1e-4, known), data, 10, random_state=4)


@pytest.fixture(scope="module")
def path(stability, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    cc.report(stability.estimator, path, stability, HOSTILE[0], ["run", HOSTILE[1]], HOSTILE[3])
    return path


def test_the_page_is_self_contained_and_users_text_stays_text(path):
    page = Page(path)
    assert page.tags.count("script") == 1 and not {"img", "link", "iframe"} & set(page.tags)
    assert not [key for key, _ in page.attributes if key == "src" or key.startswith("on")]
    assert all(value.startswith("#") for key, value in page.attributes if key.endswith("href"))
    assert all(name in page.sections[part] for name in HOSTILE for part in ("graph", "links"))


def test_it_opens_with_a_summary_free_of_jargon(path):
    sections = Page(path).sections
    assert list(sections)[1:] == ["summary", "graph", "links", "stability", "data", "settings"]
    summary = sections["summary"]
    assert f"{HOSTILE[0]} appears to influence {HOSTILE[2]}" in summary
    assert "3 direct links" in summary and "1 warning" in summary and "10 times" in summary
    assert not re.search("p-value|alpha|conditional|collider|bootstrap|fisher", summary, re.I)
    assert "'flat' is constant" in sections["data"]


def test_the_script_on_the_page_repeats_the_run(stability, data, tmp_path):
    cc.report(stability, tmp_path / "consensus.html")
    names = {"data": data}
    with pytest.warns(cc.DataWarning):
        exec(Page(tmp_path / "consensus.html").blocks[-1], names)
    pd.testing.assert_frame_equal(names["model"].graph_.edges, stability.estimator.graph_.edges)
    assert names["stability"].graph.info == stability.graph.info


@pytest.mark.parametrize("graph", [TRUTH.to_cpdag(), cc.CausalGraph("ab")])
def test_a_bare_graph_saves_as_a_page_that_claims_no_analysis(graph, tmp_path):
    graph.save(tmp_path / "graph.html")
    sections = Page(tmp_path / "graph.html").sections
    assert "no record of an analysis" in sections["summary"] and "stability" not in sections


def test_a_graph_too_large_to_draw_still_gets_its_tables(tmp_path):
    cc.CausalGraph(range(2001), [(0, 1)]).save(tmp_path / "large.html")
    sections = Page(tmp_path / "large.html").sections
    assert "limit for drawing" in sections["graph"] and "0 → 1" in sections["links"]


def test_an_unfinished_search_and_a_guessed_arrow_are_not_passed_off(tmp_path):
    graph = cc.CausalGraph("ab", undirected=[("a", "b")], info={"unfinished": True}).to_dag()
    graph.save(tmp_path / "graph.html")
    summary = Page(tmp_path / "graph.html").sections["summary"]
    assert "ran out of time" in summary and "which drives which is unknown" in summary


@pytest.mark.parametrize(
    ("link", "arrow", "flagged"), [(1.0, 0.3, True), (1.0, 0.8, False), (0.6, 0.6, False)]
)
def test_an_arrow_weaker_than_its_link_is_flagged_everywhere(tmp_path, link, arrow, flagged):
    evidence = {("a", "b"): {"frequency": link, "direction_frequency": arrow}}
    cc.CausalGraph("ab", [("a", "b")], evidence=evidence).save(tmp_path / "graph.html")
    sections = Page(tmp_path / "graph.html").sections
    for name in "summary", "graph", "links":
        assert ("direction less sure" in sections[name]) == flagged


def test_mistakes_are_named(stability, tmp_path):
    for subject, given, message in [
        (cc.PC(), None, "not fitted"),
        ("graph.json", None, "not this str"),
        (TRUTH, stability, "differ in 'flat'"),
        (TRUTH, 100, "result of bootstrap"),
    ]:
        with pytest.raises(cc.InputError, match=message):
            cc.report(subject, tmp_path / "x.html", given)
    with pytest.raises(cc.InputError, match="does not exist"):
        cc.report(TRUTH, tmp_path / "nowhere" / "x.html")
    assert not list(tmp_path.iterdir())


# Runs in a page that frames the report, so the report's own script policy stays in force.
VISIT = """
const page = frames[0].document, seen = {};
const panel = () => page.getElementById("evidence").innerText;
const click = (item, x, y) =>
  item.dispatchEvent(new MouseEvent("click", {bubbles: true, clientX: x, clientY: y}));
page.getElementById("canvas").scrollIntoView();
seen.before = panel();
const line = page.querySelector(`#${EDGE} > path`);
const at = line.getPointAtLength(line.getTotalLength() / 2).matrixTransform(line.getScreenCTM());
click(page.elementFromPoint(at.x + 3, at.y));
seen.edge = panel();
click(page.getElementById(NODE));
seen.node = panel();
seen.lit = page.querySelectorAll('#canvas [id^="edge_"].near').length;
const box = page.querySelector("#canvas svg").viewBox.baseVal, width = box.width;
click(page.getElementById("zoom-in"));
seen.zoomed = box.width < width;
seen.overflow = page.documentElement.scrollWidth > page.documentElement.clientWidth;
document.body.textContent = JSON.stringify(seen);
"""


def test_clicking_in_a_browser_shows_the_evidence(path, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    ids = f"const EDGE = '{edge_id(*HOSTILE[::2])}', NODE = '{node_id(HOSTILE[3])}';"
    (tmp_path / "visit.html").write_text(
        f'<meta charset="utf-8"><script>onload = () => {{{ids}{VISIT}}}</script>'
        f'<iframe width="1200" height="900" srcdoc="{html.escape(path.read_text("utf-8"))}">'
        "</iframe>",
        "utf-8",
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "visit.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, timeout=120, encoding="utf-8").stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert "Click a line" in seen["before"] and "p-value" not in seen["before"]
    assert f"{HOSTILE[0]} → {HOSTILE[2]}" in seen["edge"]
    assert "collider" in seen["edge"] and "100%" in seen["edge"]
    assert f"{HOSTILE[2]} → {HOSTILE[3]}" in seen["node"] and seen["lit"] == 1
    assert seen["zoomed"] and not seen["overflow"]
