"""This build of farside against another, such as that of the last release."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from .builds import Build
from .cases import Setup
from .contenders import Contender, farside_contenders
from .markup import ABSENT, number, table
from .samples import Samples

OLD = "old-"  # before the names of the other build's contenders
_PLAIN = ("", "Latency", "Rate")  # figures that a title need not name


def pairs(setup: Setup, build: Build, old: Build) -> Iterator[Contender]:
    """Each contender of both builds, side by side. All run this tree's benchmark, built alike."""
    olds = {contender.name: contender for contender in farside_contenders(old, setup)}
    for new in farside_contenders(build, setup):
        if new.name in olds:
            for prefix, contender, its_build in ((OLD, olds[new.name], old), ("", new, build)):
                bench = (build.native_bench(its_build) if new.kind == "native"
                         else build.plain_bench(contender.mpi))
                yield replace(contender, name=prefix + new.name, bench=bench)


def _row(title: str, unit: str, old: dict[str, float], new: dict[str, float]) -> list[str]:
    """A ratio is taken within each round, so that a slow spell of the machine meets both."""
    above, below = (old, new) if unit.endswith("/s") else (new, old)
    ratios = sorted(above[turn] / below[turn] for turn in above if below.get(turn))
    quarter = len(ratios) // 4
    return [title, unit,
            *(number(statistics.median(side.values())) if side else ABSENT for side in (old, new)),
            f"{statistics.median(ratios):.3f}" if ratios else ABSENT,
            f"{ratios[quarter]:.2f} to {ratios[-1 - quarter]:.2f}" if len(ratios) > 1 else ABSENT]


def page(samples: Samples) -> str:
    # (title, unit) -> whether of the old build -> round -> value
    values: dict[tuple[str, str], dict[bool, dict[str, float]]]
    values = defaultdict(lambda: {True: {}, False: {}})
    for sample in samples:
        if sample.status == "ok":
            figure = "" if sample.figure in _PLAIN else f", {sample.figure.lower()}"
            title = f"{sample.section} {sample.case}{figure}; {sample.contender.removeprefix(OLD)}"
            is_old = sample.contender.startswith(OLD)
            values[title, sample.unit][is_old][str(sample.round)] = sample.value
    facts = "".join(f"- {name}: {value}\n" for name, value in samples.facts.items())
    rows = table(["Pattern", "Unit", "Old", "New", "Ratio", "Middle half of the rounds"],
                 (_row(*key, sides[True], sides[False]) for key, sides in values.items()))
    return f"# Results\n\n{facts}\nAbove 1, this build is the slower or larger.\n\n{rows}"
