"""The benchmark's machinery works. What it measures is not judged here."""

import importlib
from xml.etree import ElementTree

import pytest

from triton_forge.steps.errors import ForgeError

pytest_plugins = ["tests.overlay.integration.launch_hosts"]


@pytest.fixture
def benchmarks(project, monkeypatch):
    monkeypatch.syspath_prepend(project)
    for module in ("launches", "report"):
        importlib.import_module(f"benchmarks.{module}")
    return importlib.import_module("benchmarks")


def test_workloads_give_every_row(benchmarks, our_host):
    env = {"LD_LIBRARY_PATH": str(our_host.tmp / "driver"), "PYTHONPYCACHEPREFIX": str(our_host.bytecode)}
    rows = benchmarks.launches.measure([benchmarks.launches.Contender("ours", our_host.python, env)], 1, on_gpu=False)
    assert [row.unit for row in rows] == ["s", "MB", "s", "MB", "µs"]
    cold_memory, warm_memory = (row.values["ours"] for row in rows if row.unit == "MB")
    assert cold_memory > warm_memory > 20  # only the first run of a round compiles, and both load libtriton


def test_report_shows_the_figures(benchmarks):
    rows = [
        benchmarks.rows.Row("Size", "MB", {"ours": 50, "<theirs>": 1250}, charted=True),
        benchmarks.rows.Row("Build", "s", {"ours": 0.5}),
    ]
    assert benchmarks.report.table(rows).splitlines()[2:] == [
        "| Size | 50.0 MB | 1,250 MB | 25.00 |",
        "| Build | 0.500 s |  |  |",
    ]
    texts = [element.text for element in ElementTree.fromstring(benchmarks.report.chart(rows)).findall("{*}text")]
    assert texts == ["Size", "ours", "50.0 MB", "<theirs>", "1,250 MB"]


def test_only_the_marked_section_is_rewritten(benchmarks):
    page = "before\n<!-- stub:start -->\n{}\n<!-- stub:end -->\nafter\n"
    assert benchmarks.report.with_section(page.format("old"), "stub", r"new \1") == page.format(r"new \1")
    with pytest.raises(ForgeError, match="0 sections named gpu"):
        benchmarks.report.with_section(page, "gpu", "")
