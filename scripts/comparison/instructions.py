"""Counts the instructions that the origin of a pattern executes, with Callgrind.

Only the origin runs under Callgrind, which makes it so much slower than the target that an answer
is mostly there when it first looks. Over TCP, benchmarks/patient_send.c sees to that. Each slice of
iterations is counted by itself, and those that had to wait all the same are left out. Nothing
depends on the names of farside's functions.
"""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from . import Refusal
from .builds import SOURCES
from .cases import MAIN_SECTIONS, Case, Setup
from .jobs import Job
from .runner import Turn
from .samples import Sample, Samples

_SLICES = 40
_PATIENCE = 120  # seconds for one pattern
_SLICE_FUNCTION = "timed_slice"  # in benchmarks/harness.cpp
_PATIENT_SEND = "patient_send.so"
_ONLY_RANK_0 = '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] || shift "$0"; exec "$@"'
# On one host these cost less than the clock around a slice, and never wait.
_SHORT = ("put", "get", "fetch-add", "swap", "lock", "fetch-add-alone", "get-chain", "get-alone")


def countable(cases: list[Case]) -> list[Case]:
    """The main patterns that have a loop. Loopback stands in for the link between two hosts."""
    return [replace(case, setup=Setup(loopback=case.setup.hosts > 1)) for case in cases
            if case.section in MAIN_SECTIONS and case.name != "busy-target"]


def own_work(slices: list[int]) -> int:
    """Waiting only adds, so: the lowest count on which three slices agree to 1%, or the lowest."""
    counts = sorted(slices)
    agreed = (low for low, high in zip(counts, counts[2:]) if high <= 1.01 * low)
    return next(agreed, counts[0])


def _iterations(case: Case) -> int:
    return 1000 if case.section == "one-host" and case.name in _SHORT else 1


def _slices_of(turn: Turn, folder: Path) -> list[int]:
    """The count of every slice of one launch, in order, or nothing if it failed."""
    contender = turn.contender
    native = contender.kind == "native"
    profile = folder / f"{contender.name}-{turn.cases[0].section}.callgrind"
    # A progress thread would do some of the origin's work, or keep it waiting for a lock.
    callgrind = ["env", "FARSIDE_PROGRESS_THREAD=0", f"LD_PRELOAD={folder / _PATIENT_SEND}",
                 "valgrind", "--tool=callgrind", "--trace-children=yes", "--combine-dumps=yes",
                 "--dump-line=no",
                 f"--toggle-collect={_SLICE_FUNCTION}", f"--dump-after={_SLICE_FUNCTION}",
                 f"--callgrind-out-file={profile}"]
    bench = [contender.bench, "--api", "native" if native else "mpi", "--csv", "-c"]
    for case in turn.cases:
        bench += [*(native and case.native_arguments or case.arguments).split(),
                  "-i", _iterations(case), "--slices", _SLICES, "--then"]
    launcher, variables = contender.mpi.launcher(turn.cases[0].setup)
    command = [*launcher, "sh", "-c", _ONLY_RANK_0, len(callgrind), *callgrind, *contender.wrapper,
               *bench[:-1]]
    with Job(command, variables | contender.variables, folder / f"{contender.name}.log") as job:
        passed = sum(line.endswith(",Pass") for line in job.lines(_PATIENCE))
    if passed != len(turn.cases):
        return []
    totals = re.findall(r"^totals: ([1-9]\d*)", profile.read_text(), re.MULTILINE)
    return [int(total) for total in totals]


def count(turns: list[Turn], samples: Samples, folder: Path) -> None:
    if not shutil.which("valgrind"):
        raise Refusal("--instructions needs valgrind on the PATH")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", SOURCES / "patient_send.c",
                    "-o", folder / _PATIENT_SEND], check=True)
    each = 1 + _SLICES  # the first is the warm-up
    for turn in turns:
        print(f"Counting {turn.title}", flush=True)
        slices = _slices_of(turn, folder)
        whole = len(slices) == each * len(turn.cases)
        for index, case in enumerate(turn.cases):
            own = slices[index * each + 1:(index + 1) * each]
            samples.add(Sample(
                "loopback" if case.setup.loopback else case.section, case.name, turn.contender.name,
                turn.contender.kind, 1, "", own_work(own) / _iterations(case) if whole else None,
                "instructions", "ok" if whole else "fails"))
