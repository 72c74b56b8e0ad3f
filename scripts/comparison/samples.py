"""Every figure measured, and their medians."""

import csv
import statistics
from collections import defaultdict, namedtuple

# `status` is ok, or why there is no value: fails, hangs, wrong data, ...
Sample = namedtuple("Sample", "section case contender kind round figure value unit status")
Best = namedtuple("Best", "contender value")


class Samples:
    def __init__(self):
        self._by_run = defaultdict(list)  # (section, case, contender) -> samples
        self.facts = {}  # about the machine and the build

    def add(self, sample):
        self._by_run[sample[:3]].append(sample)

    def update(self, newer):
        """What `newer` has measured replaces what was known of it."""
        self._by_run.update(newer._by_run)
        self.facts.update(newer.facts)

    def __iter__(self):
        return (sample for samples in self._by_run.values() for sample in samples)

    def _of(self, case, contender):
        return self._by_run.get((case.section, case.name, contender), [])

    def failure(self, case, contender):
        return next((s.status for s in self._of(case, contender) if s.status != "ok"), None)

    def median(self, case, contender, figure=None):
        """Of `figure`, or of the case's first one. None unless a round succeeded."""
        good = [s for s in self._of(case, contender) if s.status == "ok"]
        values = [s.value for s in good if s.figure == (figure or good[0].figure)]
        return statistics.median(values) if values else None

    def contenders(self, cases, *kinds):
        wanted = {(case.section, case.name) for case in cases}
        return list(dict.fromkeys(s.contender for s in self
                                  if s[:2] in wanted and (not kinds or s.kind in kinds)))

    def ranking(self, case, contenders):
        """Those that have a median, the lowest first."""
        medians = (Best(name, self.median(case, name)) for name in contenders)
        return sorted((best for best in medians if best.value), key=lambda best: best.value)

    def best(self, case, contenders):
        return next(iter(self.ranking(case, contenders)), Best(None, None))

    def save(self, path):
        with path.open("w", newline="") as file:
            file.writelines(f"# {name}: {value}\n" for name, value in self.facts.items())
            csv.writer(file, lineterminator="\n").writerows([Sample._fields, *self])

    @classmethod
    def load(cls, path):
        samples = cls()
        lines = path.read_text().splitlines()
        samples.facts = dict(line[2:].split(": ", 1) for line in lines if line.startswith("#"))
        for row in csv.DictReader(line for line in lines if not line.startswith("#")):
            samples.add(Sample(**row | {"value": float(row["value"]) if row["value"] else None}))
        return samples
