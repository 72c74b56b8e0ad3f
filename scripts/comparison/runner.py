"""Lets the contenders take turns, round after round."""

import csv
import time
from dataclasses import dataclass

from . import nwchem
from .contenders import Contender
from .jobs import Job
from .samples import Sample

_COLUMNS = "label,pattern,api,ranks,window,sync,size,figure,value,unit,validation".split(",")
_EXIT_PATIENCE = 2  # seconds; some MPIs hang in MPI_Finalize


@dataclass(frozen=True)
class Turn:
    """Cases with one setup, which a contender runs in one launch unless it fails."""

    contender: Contender
    cases: list

    @property
    def title(self):
        first = self.cases[0]
        what = f"{first.section} {first.name}" + (" ..." if len(self.cases) > 1 else "")
        return f"{what}, {self.contender.name}"


def plan_round(cases, contenders_of):
    groups = {}
    for case in cases:
        groups.setdefault((case.section, case.setup, case.alone and case.name), []).append(case)
    turns = (Turn(contender, [case for case in group if contender.kind in case.kinds])
             for group in groups.values() for contender in contenders_of(group[0].setup))
    return [turn for turn in turns if turn.cases]


class Runner:
    def __init__(self, build, samples, logs, seconds, patience):
        self._build, self._samples, self._logs = build, samples, logs
        self._seconds, self._patience = seconds, patience
        self._round = 0

    def run(self, turns, rounds):
        start = time.monotonic()
        for self._round in range(1, rounds + 1):
            for number, turn in enumerate(turns, 1):
                print(f"[{time.monotonic() - start:4.0f} s] round {self._round}/{rounds}, "
                      f"{number}/{len(turns)}: {turn.title}", flush=True)
                self._take(turn)

    def _take(self, turn):
        contender = turn.contender
        # A failure is not repeated in later rounds.
        left = [case for case in turn.cases if not self._samples.failure(case, contender.name)]
        while left:
            if left[0].section == "nwchem":
                self._run_nwchem(contender, left.pop())
            else:
                left = self._run_bench(contender, left)

    def _launch(self, contender, setup, program, variables=None):
        command, common = contender.mpi.launcher(setup)
        return Job([*command, *contender.wrapper, *program],
                   common | contender.variables | (variables or {}), self._log(contender))

    def _log(self, contender):
        return self._logs / f"{contender.name}.log"

    def _record(self, contender, case, figure="", value=None, unit="", status="ok"):
        if status != "ok":
            value = None
            print(f"         {case.name}: {status}; see {self._log(contender)}", flush=True)
        self._samples.add(Sample(case.section, case.name, contender.name, contender.kind,
                                 self._round, figure, value, unit, status))

    def _bench_command(self, contender, cases):
        native = contender.kind == "native"
        usual = (self._build.bench if contender.kind in ("native", "shmem") else
                 self._build.plain_bench(contender.mpi, contender.api))
        command = [contender.bench or usual, "--api", contender.api, "--csv", "-c"]
        for case in cases:
            arguments = native and case.native_arguments or case.arguments
            command += [*arguments.split(), "--label", case.name,
                        "--time", f"{self._seconds * case.slowness:g}", "--then"]
        return command[:-1]

    def _run_bench(self, contender, cases):
        """One launch. Returns the cases that it did not come to."""
        left = {case.name: case for case in cases}
        by_name = dict(left)
        started = False

        def take(line):
            row = dict(zip(_COLUMNS, next(csv.reader([line]), [])))
            if len(row) == len(_COLUMNS) and row["label"] in by_name:
                left.pop(row["label"], None)
                self._record(contender, by_name[row["label"]], row["figure"], float(row["value"]),
                             row["unit"], "ok" if row["validation"] == "Pass" else "wrong data")

        setup = cases[0].setup
        patience = self._patience * max(1, setup.ranks // 8) + 10 * self._seconds
        with self._launch(contender, setup, self._bench_command(contender, cases)) as job:
            for line in job.lines(patience):
                started = started or line == ",".join(_COLUMNS)
                take(line)
                if not left:
                    for further in job.lines(_EXIT_PATIENCE * max(1, setup.ranks // 8)):
                        take(further)
                    break
        left = list(left.values())
        blamed = 1 if started else len(left)
        for case in left[:blamed]:
            self._record(contender, case, status="hangs" if job.hung else "fails")
        return left[blamed:]

    def _run_nwchem(self, contender, case):
        program, variables = nwchem.command(contender.mpi, self._build)
        with self._launch(contender, case.setup, program, variables) as job:
            seconds, status = nwchem.watch(job, self._patience)
        self._record(contender, case, "Time", seconds, "s", status)
