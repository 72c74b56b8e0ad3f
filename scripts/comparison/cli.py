"""The command line of scripts/compare."""

import argparse
import fnmatch
import os
import platform
import re
import signal
import sys
import time
from pathlib import Path

from . import Refusal, baseline, instructions, nwchem
from .builds import ROOT, Build
from .cases import CASES, MAIN_SECTIONS, SECTIONS, find_case
from .contenders import contenders_for
from .mpis import install_peers, mpi_at, system_mpis, why_no_hosts
from .report import Report
from .runner import Runner, plan_round
from .samples import Samples

_EXAMPLES = """examples:
  scripts/compare --install-peers                    the main comparison, with current MPIs
  scripts/compare -s one-host -p fetch-add -c farside    one row again, farside only
  scripts/compare -s all --publish                   everything, into docs/performance.md
  scripts/compare --against ../old/build             this build's times over another's
  scripts/compare -r 0 --from RUN --from LATER_RUN   a report from earlier runs
"""


def _parser():
    def names(text):
        return text.split(",")

    parser = argparse.ArgumentParser(
        prog="scripts/compare", epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Measures farside, the installed MPIs and the machine's limits in turns.\n"
        "Lists are separated by commas, and take wildcards.")
    add = parser.add_argument
    add("-s", "--sections", type=names, default=MAIN_SECTIONS,
        help=f"all, or of {', '.join(SECTIONS)} (default: the first two)")
    add("-p", "--patterns", type=names, default=["*"], help="as --list names them")
    add("-c", "--contenders", type=names, default=["*"],
        help="as --list names them, or farside, native, drop-in, shmem, peer, shmem-peer or limit")
    add("-r", "--rounds", type=int, default=3, help="default: 3")
    add("--time", type=float, default=0.08, metavar="SECONDS",
        help="for each pattern in each round (default: 0.08)")
    add("--patience", type=float, default=10, metavar="SECONDS",
        help="before a silent job counts as hung (default: 10)")
    add("--peer", type=Path, action="append", default=[], metavar="PREFIX",
        help="a further MPI, with PREFIX/bin/mpicc")
    add("--install-peers", action="store_true",
        help="install conda-forge's Open MPI and MPICH in the build folder, with micromamba")
    add("--build", type=Path, default=ROOT / "build", metavar="FOLDER", help="default: build")
    add("--no-rebuild", action="store_true", help="take farside as it is built")
    add("--output", type=Path, metavar="FOLDER", help="default: a new one in BUILD/compare")
    add("--from", type=Path, action="append", default=[], dest="earlier", metavar="FOLDER",
        help="start from an earlier run's samples; what is measured later replaces them")
    add("--publish", action="store_true",
        help="write the tables and the chart into docs/performance.md and README.md; "
        "with -p, only the rows of those patterns")
    add("--against", type=Path, metavar="FOLDER",
        help="compare with another build of farside, and with nothing else")
    add("--instructions", action="store_true",
        help="with --against: count the origin's instructions with Callgrind, instead of time")
    add("--list", action="store_true", help="show the patterns and contenders that would run")
    return parser


def _select(items, wanted, names_of, what):
    def matching(pattern):
        return [item for item in items if fnmatch.filter(names_of(item), pattern)]

    for pattern in wanted:
        if not matching(pattern):
            known = dict.fromkeys(name for item in items for name in names_of(item))
            raise Refusal(f"no {what} is called {pattern}; there are: {', '.join(known)}")
    chosen = [item for pattern in wanted for item in matching(pattern)]
    return [item for item in items if item in chosen]


def _choose_cases(options):
    cases = _select(CASES, options.sections, lambda case: [case.section, "all"], "section")
    chosen = _select(cases, options.patterns, lambda case: [case.name], "pattern")
    chosen += [find_case(case.section, case.limit) for case in chosen if case.limit]
    return [case for case in cases if case in chosen]


def _choose_turns(options, contenders_of):
    cases = _choose_cases(options)
    if options.instructions:
        cases = instructions.countable(cases)
    if any(case.setup.hosts > 1 for case in cases) and why_no_hosts():
        print(f"Leaving out what needs two hosts: {why_no_hosts()}")
        cases = [case for case in cases if case.setup.hosts == 1]
    turns = plan_round(cases, contenders_of)
    unable = [turn for turn in turns
              if turn.cases[0].section == "nwchem" and not nwchem.program_for(turn.contender.mpi)]
    for family in dict.fromkeys(turn.contender.mpi.family for turn in unable):
        print(f"Leaving out NWChem on {family}: install the package nwchem-{family}")

    def names_of(turn):
        contender = turn.contender
        return [contender.name.removeprefix(baseline.OLD), contender.kind, *["farside"] * contender.is_farside]

    return _select([turn for turn in turns if turn not in unable], options.contenders, names_of,
                   "contender")


def _list(turns):
    for section in SECTIONS:
        if here := [turn for turn in turns if turn.cases[0].section == section]:
            print(f"{section}:", *dict.fromkeys(turn.contender.name for turn in here))
            for case in dict.fromkeys(case for turn in here for case in turn.cases):
                print(f"  {case.name:24} {case.arguments}")


def _processor():
    """A virtual machine's model name may be the same for several generations."""
    found = re.search(r"cpu family\s*: (.*)\nmodel\s*: (.*)\nmodel name\s*: (.*)",
                      Path("/proc/cpuinfo").read_text())
    return f"{found[3]} (family {found[1]}, model {found[2]})" if found else platform.machine()


def _facts(build):
    kernel = platform.release().split("-")[0]
    facts = {
        "machine": f"{_processor()}, {len(os.sched_getaffinity(0))} cores, Linux {kernel}",
        "farside": f"{build.description}, on {build.mpi.name}",
        "default route": build.default_route(),
    }
    if settings := [f"{k}={v}" for k, v in os.environ.items() if k.startswith("FARSIDE_")]:
        facts["settings"] = " ".join(settings)
    return facts


def _find_mpis(options, build):
    if options.install_peers:
        install_peers(build.own / "peers")
    prefixes = [*options.peer, *sorted((build.own / "peers").glob("*"))]
    mpis = [*system_mpis(), *(mpi_at(prefix / "bin/mpicc") for prefix in prefixes), build.mpi]
    return list({mpi.name: mpi for mpi in mpis}.values())


def _measure(options, build, old, turns, folder):
    if not build.optimised:
        print(f"{build.folder} is not an optimised build, so its times say little")
    if not options.no_rebuild:
        build.make()
    others = [turn.contender for turn in turns if turn.contender.kind not in ("native", "shmem")]
    for mpi, api in dict.fromkeys((contender.mpi, contender.api) for contender in others):
        build.make_plain_bench(mpi, api)
    if old and any(turn.contender.kind == "native" for turn in turns):
        build.make_native_bench(build)
        build.make_native_bench(old)
    samples = Samples()
    samples.facts = _facts(build) | ({"against": old.description} if old else {})
    runner = Runner(build, samples, folder, options.time, options.patience)
    try:
        if options.instructions:
            instructions.count(turns, samples, folder)
        else:
            runner.run(turns, options.rounds)
    except KeyboardInterrupt:
        print("Interrupted: reporting what has been measured")
    return samples


def _compare(options):
    if options.against and options.publish:
        raise Refusal("the manual has no place for the results of --against")
    if options.instructions and not options.against:
        raise Refusal("--instructions needs --against")
    samples = Samples()
    for folder in options.earlier:
        samples.update(Samples.load(folder / "samples.csv"))
    build = Build(options.build.resolve())
    old = options.against and Build(options.against.resolve(), foreign=True)
    if old:
        turns = _choose_turns(options, lambda setup: baseline.pairs(setup, build, old))
    else:
        mpis = _find_mpis(options, build)
        turns = _choose_turns(options, lambda setup: contenders_for(setup, build, mpis))
    if options.list:
        _list(turns)
        return 0
    folder = (options.output or build.own / time.strftime("%Y%m%d-%H%M%S")).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if options.rounds > 0:
        samples.update(_measure(options, build, old, turns, folder))
    samples.save(folder / "samples.csv")
    if old:
        page = baseline.page(samples)
        (folder / "results.md").write_text(page)
    else:
        report = Report(samples)
        report.save(folder)
        if options.publish:
            some_rows = options.patterns != ["*"] and not options.earlier
            report.publish(options.patterns if some_rows else None)
        page = report.page
    print(f"\n{page}\nThe results, the samples and the logs are in {folder}")
    failures = [s for s in samples if s.status != "ok" and not s.kind.endswith("peer")]
    for sample in failures:
        print(f"{sample.contender}, {sample.section}, {sample.case}: {sample.status}",
              file=sys.stderr)
    return 1 if failures else 0


def main():
    """The exit status tells of failures of farside, never of its speed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that jobs are ended too
    try:
        return _compare(_parser().parse_args())
    except (Refusal, OSError) as error:
        print(f"compare: {error}", file=sys.stderr)
        return 2
