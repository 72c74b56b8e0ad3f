"""The tables of cost and scale."""

import math

from .cases import GROWTH, TEAM_SIZES, find_case
from .markup import nanoseconds, number, ratio, table, times

_PLACES = ("host", "network")
PROJECTED_RANKS = 100_000


def startup(samples):
    def rows():
        for place in _PLACES:
            case = find_case("cost", f"startup-{place}")
            bare = samples.median(find_case("cost", f"resident-{place}"), "limit")
            for name in samples.contenders([case]):
                took, resident = (samples.median(case, name, f) for f in ("Time", "Resident"))
                added = resident - bare if resident and bare else None
                yield [name, number(took), number(added)]

    return table(["Added to MPI's own", "Start-up (ms)", "Memory (MB)"], rows())


def idle_flush(samples):
    ends = TEAM_SIZES[0], TEAM_SIZES[-1]

    def rows():
        for place in _PLACES:
            cases = [find_case("ranks", f"idle-flush-{ranks}-{place}") for ranks in ends]
            for name in samples.contenders(cases):
                few, many = (samples.median(case, name) for case in cases)
                yield [name, nanoseconds(few), nanoseconds(many), times(ratio(many, few))]

    return table(["Idle flush_all (ns)", *(f"{n} ranks" for n in ends), "Ratio"], rows())


def growth(samples):
    def row(what, count, cases, name):
        cells = [f"{count:,} {what}; {name}"]
        for figure in ("Time", "Memory"):
            few, many = (samples.median(case, name, figure) for case in cases)
            cells += [number(few), number(many), times(ratio(many, few))]
        return cells

    def rows():
        for what, count in GROWTH.items():
            for place in _PLACES:
                cases = [find_case("growth", f"{what}-{n}-{place}") for n in (count, 10 * count)]
                yield from (row(what, count, cases, name) for name in samples.contenders(cases))

    return table(["Ten times as many", "Time (µs)", "Tenfold", "Ratio", "Memory (kB)", "Tenfold",
                  "Ratio"], rows())


def _project(values, scale):
    """Continues the line through the last two team sizes, on an axis of `scale(ranks)`."""
    if None in values[-2:]:
        return None
    before, last, far = map(scale, (*TEAM_SIZES[-2:], PROJECTED_RANKS))
    return values[-1] + max(values[-1] - values[-2], 0) * (far - last) / (last - before)


def window(samples):
    figures = (("Heap", "heap bytes", float), ("Mapped", "mapped bytes", float),
               ("Messages", "messages", math.log2))

    def rows():
        for place in _PLACES:
            cases = [find_case("ranks", f"window-{ranks}-{place}") for ranks in TEAM_SIZES]
            for name in samples.contenders(cases):
                for figure, title, scale in figures:
                    values = [samples.median(case, name, figure) for case in cases]
                    projected = _project(values, scale) if place == "network" else None
                    yield [f"{title}; {name}", *map(number, values), number(projected)]

    return table(["One window, on one rank", *(f"{n} ranks" for n in TEAM_SIZES),
                  f"{PROJECTED_RANKS:,}, projected"], rows())
