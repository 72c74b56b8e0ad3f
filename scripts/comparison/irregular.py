"""The tables of patterns that time farside and the host MPI in one launch."""

from .cases import Case, cases_of
from .markup import ABSENT, nanoseconds, table, times
from .samples import Samples


def against_host(samples: Samples, section: str, heading: str, baseline: str) -> str:
    """Each contender's time over the host MPI's, which is the median of the rounds' ratios."""
    cases: list[Case] = [case for case in cases_of(section) if samples.contenders([case])]
    names: list[str] = samples.contenders(cases)

    def cell(case: Case, name: str) -> str:
        return str(samples.failure(case, name) or times(samples.median(case, name, "Ratio")))

    def row(case: Case) -> list[str]:
        theirs = [time for name in names if (time := samples.median(case, name, "MPI"))]
        return [case.title, nanoseconds(min(theirs)) if theirs else ABSENT,
                *(cell(case, name) for name in names)]

    return str(table([heading, baseline, *names], map(row, cases)))
