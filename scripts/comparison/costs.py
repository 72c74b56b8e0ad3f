"""The tables of cost and scale."""

from .cases import GROWTH, TEAM_SIZES, find_case
from .markup import nanoseconds, number, ratio, table, times

_PLACES = ("host", "network")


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


def window(samples):
    figures = (("Heap", "heap bytes"), ("Mapped", "mapped bytes"), ("Messages", "messages"))

    def rows():
        for place in _PLACES:
            cases = [find_case("ranks", f"window-{ranks}-{place}") for ranks in TEAM_SIZES]
            for name in samples.contenders(cases):
                for figure, title in figures:
                    values = [samples.median(case, name, figure) for case in cases]
                    yield [f"{title}; {name}", *map(number, values)]

    return table(["One window, on one rank", *(f"{n} ranks" for n in TEAM_SIZES)], rows())
