"""The curves of one place, and how far each stands from the best MPI."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ..markup import table, times
from ..samples import Samples

Curve = dict[int, float]  # microseconds by size
TOLERANCE = 1.1


@dataclass(frozen=True)
class Panel:
    title: str
    best_peer: Curve
    ours: dict[str, Curve]

    def ratios(self, contender: str) -> Curve:
        """farside's time over the best MPI's."""
        return {size: time / self.best_peer[size]
                for size, time in self.ours.get(contender, {}).items() if size in self.best_peer}


def panels_of(samples: Samples, place: str) -> list[Panel]:
    rounds = defaultdict[tuple[str, str, str, int], list[float]](list)
    for each in samples:
        if each.section == place and each.status == "ok":
            rounds[each.case, each.contender, each.kind, int(each.figure)].append(each.value)
    panels: dict[str, Panel] = {}
    for (title, contender, kind, size), values in rounds.items():
        panel, time = panels.setdefault(title, Panel(title, {}, {})), statistics.median(values)
        if kind == "peer":
            panel.best_peer[size] = min(time, panel.best_peer.get(size, time))
        else:
            panel.ours.setdefault(contender, {})[size] = time
    return [panel for panel in panels.values() if panel.best_peer and panel.ours]


def contenders_of(panels: list[Panel]) -> list[str]:
    return list(dict.fromkeys(name for panel in panels for name in panel.ours))


def summary(panels: list[Panel]) -> str:
    def cell(ratios: Curve) -> str:
        behind = {size: ratio for size, ratio in ratios.items() if ratio > TOLERANCE}
        if not ratios:
            return "fails"
        mean: str = times(statistics.geometric_mean(ratios.values()))
        if not behind:
            return mean
        worst = max(behind, key=behind.__getitem__)
        return f"{mean}; {len(behind)} behind, {times(behind[worst])} at {_size(worst)}"

    def rows() -> Iterator[list[str]]:
        for panel in panels:
            yield [panel.title, *(cell(panel.ratios(name)) for name in names)]
        cells = [[ratio for panel in panels for ratio in panel.ratios(name).values()]
                 for name in names]
        yield ["Sizes more than 10% behind",
               *(f"{sum(ratio > TOLERANCE for ratio in each)} of {len(each)}" for each in cells)]

    names = contenders_of(panels)
    return str(table(["Time over the best MPI's", *names], rows())) if panels else ""


def _size(size: int) -> str:
    unit, name = next(each for each in ((2**20, "MiB"), (2**10, "KiB"), (1, "B")) if size >= each[0])
    return f"{size // unit} {name}"
