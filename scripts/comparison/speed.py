"""The tables of speed: against the peers, against osc/rdma, and against the machine."""

from dataclasses import dataclass

from .cases import MAIN_SECTIONS, Case, cases_of, find_case
from .markup import ABSENT, nanoseconds, number, ratio, table, times
from .samples import Best

PLACES = {"one-host": "one host", "two-hosts": "two hosts"}
_HEADLINE = ("put", "fetch-add", "scattered-add", "lock", "deferred-lock", "add-1m")


def family(samples, case, prefix):
    """`osc`, say, and `osc-ofi` and `osc-ucx`: those of them that ran the case."""
    return [name for name in samples.contenders([case]) if name.split("-")[0] == prefix]


def default_route(samples):
    return samples.facts.get("default route")


def limit_of(samples, case):
    return case.limit and samples.median(find_case(case.section, case.limit), "limit")


def cell(samples, case, contender, show=nanoseconds):
    """The median, and any failure."""
    median, failure = samples.median(case, contender), samples.failure(case, contender)
    if failure:
        return failure if median is None else f"{show(median)}, once {failure}"
    return show(median)


@dataclass(frozen=True)
class Standing:
    """How farside stands against the best peer in one case."""

    case: Case
    peer: Best
    native: float  # speed-ups, on the better back end
    drop_in: float
    spread: float  # the slower back end's time over the faster one's


def standing(samples, case):
    peer = samples.best(case, samples.contenders([case], "peer"))
    route = family(samples, case, default_route(samples))
    ranking = samples.ranking(case, route)
    ours = samples.best(case, route).value
    speedup = ratio(peer.value, ours)
    spread = ratio(ranking[-1].value, ours) if len(ranking) > 1 else None
    native = samples.best(case, family(samples, case, "native")).value
    return Standing(case, peer, ratio(peer.value, native), speedup, spread)


def standings(samples, section):
    return [standing(samples, case) for case in cases_of(section)
            if "peer" in case.kinds and samples.contenders([case])]


def against_peers(samples, section):
    rows = standings(samples, section)
    cases = [row.case for row in rows]
    ours = samples.contenders(cases, "native") + samples.contenders(cases, "drop-in")
    if section == "two-hosts":  # the other route is in the table of all medians
        ours = [name for name in ours if name.split("-")[0] in ("native", default_route(samples))]
    columns = {
        "Best peer": lambda row: nanoseconds(row.peer.value),
        "Which": lambda row: row.peer.contender or ABSENT,
        "Native speed-up": lambda row: times(row.native),
        "Drop-in speed-up": lambda row: times(row.drop_in),
    }
    if any(row.spread for row in rows):
        columns["Slower back end"] = lambda row: times(row.spread)
    return table(["Pattern (ns)", *ours, *columns],
                 ([row.case.title, *(cell(samples, row.case, name) for name in ours),
                   *(show(row) for show in columns.values())] for row in rows))


def headline(samples):
    rows = [row for section in MAIN_SECTIONS for row in standings(samples, section)
            if row.case.name in _HEADLINE]
    return table(["Pattern", "Best MPI (ns)", "Drop-in speed-up", "Native speed-up"],
                 ([f"{row.case.title}; {PLACES[row.case.section]}", nanoseconds(row.peer.value),
                   times(row.drop_in), times(row.native)] for row in rows))


def against_osc_rdma(samples):
    def rows():
        for section, place in PLACES.items():
            for case in cases_of(section):
                theirs = [name for name in samples.contenders([case]) if name.endswith("-rdma")]
                ours = samples.best(case, family(samples, case, "osc")).value
                if theirs and ours:
                    rdma = samples.best(case, theirs)
                    speedup = ratio(rdma.value, ours)
                    yield [f"{case.title}; {place}", nanoseconds(ours),
                           cell(samples, case, rdma.contender or theirs[0]), times(speedup)]

    return table(["Pattern (ns)", "osc", "osc/rdma", "Speed-up"], rows())


def _natives(samples, section, name):
    case = find_case(section, name)
    return case, samples.ranking(case, family(samples, case, "native"))


def against_limits(samples):
    def rows():
        for section, place in PLACES.items():
            for case in cases_of(section):
                _, ranking = _natives(samples, section, case.name)
                if ranking and (limit := limit_of(samples, case)):
                    factor = ranking[0].value / limit
                    yield [f"{case.title}; {place}", nanoseconds(ranking[0].value),
                           find_case(section, case.limit).title, nanoseconds(limit), times(factor)]

    return table(["Pattern (ns)", "Native", "Limit", "Its time", "Ratio"], rows())


def native_rates(samples):
    def rows():
        _, ranking = _natives(samples, "two-hosts", "scattered-add")
        if ranking:
            rate = 1e6 / ranking[0].value
            yield ["scattered adds between hosts, millions a second", number(rate / 1e6)]
        if speedup := standing(samples, find_case("two-hosts", "ping-pong")).native:
            yield ["put with a signal between hosts, against the best peer's put, flush and flag",
                   times(speedup)]

    return table(["Native API", "Measured"], rows())


def threads(samples):
    cases = cases_of("threads")

    def row(name):
        gain = ratio(samples.median(cases[1], name), samples.median(cases[0], name))
        return [name, *(cell(samples, case, name, number) for case in cases), times(gain)]

    return table(["Million puts a second", *(case.title.capitalize() for case in cases),
                  "Two over one"], map(row, samples.contenders(cases)))


def nwchem(samples):
    def rows():
        for case in cases_of("nwchem"):
            peers = samples.contenders([case], "peer")
            best = samples.best(case, peers).value
            for name in samples.contenders([case]):
                speedup = ratio(best, samples.median(case, name))
                yield [f"{name}; {case.title}", cell(samples, case, name, number), times(speedup)]

    return table(["NWChem", "Seconds", "Speed-up over the best peer"], rows())


def all_medians(samples, section):
    cases = [case for case in cases_of(section)
             if "peer" in case.kinds and samples.contenders([case])]
    names = samples.contenders(cases)
    return table(["Pattern (ns)", *names],
                 ([case.title, *(cell(samples, case, name) for name in names)] for case in cases))
