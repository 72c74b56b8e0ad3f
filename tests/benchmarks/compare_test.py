#!/usr/bin/env python3
"""scripts/compare's ratios, files and launches, on made-up figures and a made-up benchmark."""

import contextlib
import io
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "scripts"))

from comparison import baseline, instructions, markup, speed  # noqa: E402
from comparison.cases import CASES, find_case  # noqa: E402
from comparison.contenders import Contender  # noqa: E402
from comparison.report import Report  # noqa: E402
from comparison.runner import Runner, Turn  # noqa: E402
from comparison.samples import Sample, Samples  # noqa: E402

KINDS = {"native": "native", "osc": "drop-in", "pmpi": "drop-in", "limit": "limit"}

# Crashes on get, hangs on lock, leaves a daemon behind, and has wrong data for fence.
FAKE_BENCH = """
echo label,pattern,api,ranks,window,sync,size,figure,value,unit,validation
setsid sleep 600 >/dev/null & echo $! >>"$DAEMONS"
for word; do
  case $word in
    get) exit 1 ;;
    lock) [ "$last" != --label ] || sleep 600 ;;
    put | swap) echo "$word,p,mpi,2,allocate,flush,8,Latency,0.5,us,Pass" ;;
    fence) [ "$last" != --label ] || echo "fence,p,mpi,2,allocate,fence,8,Latency,0.1,us,Fail" ;;
  esac
  last=$word
done
"""


def measured(section, case, figures, samples=None):
    """`figures` maps each contender to its values, or to a failure."""
    samples = samples or Samples()
    samples.facts["default route"] = "osc"
    for name, values in figures.items():
        kind = KINDS.get(name.split("-")[0], "peer")
        if isinstance(values, str):
            samples.add(Sample(section, case, name, kind, 1, "", None, "", values))
            continue
        for number, value in enumerate(values, 1):
            samples.add(Sample(section, case, name, kind, number, "Latency", value, "us", "ok"))
    return samples


def judge(section, case, figures, samples=None):
    return speed.standing(measured(section, case, figures, samples), find_case(section, case))


class Ratios(unittest.TestCase):
    def test_the_default_routes_median_meets_the_best_peers(self):
        peers = {"a": [30, 20, 1], "b": [40], "c": "fails"}
        row = judge("one-host", "put", {"osc": [10, 9, 99], "pmpi": [1], **peers})
        self.assertEqual((row.peer, row.drop_in), (("a", 20), 2))

    def test_there_is_none_without_a_peer(self):
        self.assertIsNone(judge("one-host", "put", {"osc": [1], "a": "hangs"}).drop_in)

    def test_both_back_ends_show(self):
        row = judge("two-hosts", "lock", {"osc-ofi": [15], "osc-ucx": [10], "a": [20]})
        self.assertEqual((row.drop_in, row.spread), (2, 1.5))

    def test_two_builds_are_compared_round_by_round(self):
        samples = measured("one-host", "put", {"osc": [11, 44, 30], "old-osc": [10, 40, 20]})
        for name, rate in (("osc", 50), ("old-osc", 100)):
            samples.add(Sample("threads", "one-thread", name, "drop-in", 1, "Rate", rate, "M/s", "ok"))
        rows = markup.parse_table(baseline.page(samples).split("\n\n")[-1])[1]
        self.assertEqual([(row[0], row[4]) for row in rows],
                         [("one-host put; osc", "1.100"), ("threads one-thread; osc", "2.000")])

    def test_slices_that_waited_do_not_count(self):
        self.assertEqual(instructions.own_work([900] * 20 + [500, 502, 30, 500, 700]), 500)


class Files(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_later_samples_replace_earlier_ones(self):
        measured("one-host", "put", {"osc": [1, 1], "a": [4], "b": "fails"}).save(self.folder / "s")
        samples = Samples.load(self.folder / "s")
        samples.update(measured("one-host", "put", {"osc": [2]}))
        case = find_case("one-host", "put")
        self.assertEqual([speed.cell(samples, case, name) for name in ("osc", "a", "b")],
                         ["2,000", "4,000", "fails"])

    def test_only_regions_with_results_are_rewritten(self):
        page = "x\n<!-- compare: a -->\nold\n<!-- end -->\n<!-- compare: b -->\nold\n<!-- end -->\n"
        self.assertEqual(markup.rewrite_regions(page, {"a": "new\\1\n", "b": ""}),
                         page.replace("old", "new\\1", 1))

    def test_rows_are_replaced_or_added_and_the_others_stay(self):
        old = markup.table(["P", "a", "b"], [["put", "1", "2"], ["late", "3", "4"], ["z", "5", "6"]])
        new = markup.table(["P", "b"], [["lock", "7"], ["late", "8"]])
        self.assertEqual(markup.parse_table(markup.merge_tables(old, new))[1],
                         [["put", "1", "2"], ["lock", "–", "7"], ["late", "–", "8"], ["z", "5", "6"]])

    def test_a_part_of_the_tables_leaves_the_facts_of_the_others(self) -> None:
        samples = measured("two-hosts", "put", {"osc": [2], "openmpi-rdma": [5]})
        samples.facts |= {"farside": "9", "machine": "new"}
        old = {"facts": "- machine: old\n"}
        self.assertRegex(Report(samples).updates(old)["facts"],
                         r"^- machine: old\n- measured later \(two-hosts.*\): farside 9; new\n$")
        measured("one-host", "put", {"osc": [2], "openmpi-rdma": [5]}, samples)
        self.assertNotIn("old", Report(samples).updates(old)["facts"])

    def test_the_manual_has_a_region_for_every_table(self):
        samples = Samples()
        for case in CASES:
            figures = {"native": [1], "osc": [2], "limit": [1], "openmpi-rdma": [5]}
            measured(case.section, case.name, figures, samples)
        report = Report(samples)
        page = (ROOT / "docs/performance.md").read_text()
        for name, text in report.regions.items():
            self.assertTrue(text, name)
            self.assertTrue(name == "headline" or f"<!-- compare: {name} -->" in page, name)
        report.save(self.folder)
        words = ElementTree.parse(self.folder / "chart.svg").getroot().itertext()
        self.assertLessEqual({"2.50x", "5.00x", "put, fence"}, set(words))

    def test_a_peer_may_crash_or_hang(self):
        daemons = self.folder / "daemons"
        mpi = SimpleNamespace(
            launcher=lambda setup: (["sh", "-c", FAKE_BENCH], {"DAEMONS": str(daemons)}))
        build = SimpleNamespace(plain_bench=lambda mpi, api: "bench")
        cases = [find_case("one-host", name) for name in ("put", "get", "lock", "fence", "swap")]
        samples = Samples()
        with contextlib.redirect_stdout(io.StringIO()):
            Runner(build, samples, self.folder, seconds=0, patience=2).run(
                [Turn(Contender("a", "peer", mpi), cases)], rounds=2)
        self.assertEqual([speed.cell(samples, case, "a") for case in cases],
                         ["500", "fails", "hangs", "wrong data", "500"])
        pids = daemons.read_text().split()
        self.assertEqual(len(pids), 4, "three launches in the first round, one in the second")
        self.assertEqual([pid for pid in pids if Path("/proc", pid).exists()], [])


if __name__ == "__main__":
    unittest.main()
