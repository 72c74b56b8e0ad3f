"""The table of OpenSHMEM's patterns."""

from collections.abc import Iterator

from .cases import cases_of
from .markup import ratio, table, times
from .samples import Samples
from .speed import cell


def against_peers(samples: Samples, section: str) -> str:
    """Each back end's speed-up is over the faster peer."""
    cases = [case for case in cases_of(section) if samples.contenders([case])]
    ours: list[str] = samples.contenders(cases, "shmem")
    peers: list[str] = samples.contenders(cases, "shmem-peer")

    def rows() -> Iterator[list[str]]:
        for case in cases:
            theirs = samples.best(case, peers).value
            yield [case.title, *(cell(samples, case, name) for name in ours + peers),
                   *(times(ratio(theirs, samples.median(case, name))) for name in ours)]

    speedups = ["Speed-up" + name.removeprefix("shmem").replace("-", ", ") for name in ours]
    return str(table(["Pattern (ns)", *ours, *peers, *speedups], rows()))
