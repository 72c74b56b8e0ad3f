"""The results as one page and a chart, and their place in the manual."""

from . import chart, costs, irregular, shmem, speed
from .builds import ROOT
from .markup import merge_tables, regions_of, rewrite_regions

_PAGES = (ROOT / "docs/performance.md", ROOT / "README.md")
_CHART = ROOT / "docs/performance.svg"


def _tables(samples):
    """The name of each one's region, its heading, and its text."""
    return [
        ("one-host", "One host", speed.against_peers(samples, "one-host")),
        ("two-hosts", "Two hosts", speed.against_peers(samples, "two-hosts")),
        ("irregular", "Irregular work, over the packed version's time",
         irregular.against_host(samples, "irregular", "Job", "Packed (ns)")),
        ("collectives", "Collectives, over the host MPI's time",
         irregular.against_host(samples, "collectives", "Collective", "MPI (ns)")),
        ("shmem-host", "OpenSHMEM on one host", shmem.against_peers(samples, "shmem-host")),
        ("shmem-hosts", "OpenSHMEM on two hosts", shmem.against_peers(samples, "shmem-hosts")),
        ("osc-rdma", "The osc route against osc/rdma", speed.against_osc_rdma(samples)),
        ("limits", "The native API against the machine", speed.against_limits(samples)),
        ("rates", "Native rates", speed.native_rates(samples)),
        ("threads", "Threads", speed.threads(samples)),
        ("crowd", "Four ranks on two cores", speed.against_peers(samples, "crowd")),
        ("nwchem", "NWChem", speed.nwchem(samples)),
        ("startup", "Start-up", costs.startup(samples)),
        ("idle-flush", "An idle flush", costs.idle_flush(samples)),
        ("growth", "Growth", costs.growth(samples)),
        ("window", "A window by team size", costs.window(samples)),
        ("all-one-host", "All medians: one host", speed.all_medians(samples, "one-host")),
        ("all-two-hosts", "All medians: two hosts", speed.all_medians(samples, "two-hosts")),
    ]


def _draw(regions):
    return chart.draw({place.capitalize(): regions.get(section)
                       for section, place in speed.PLACES.items()})


class Report:
    def __init__(self, samples):
        tables = [entry for entry in _tables(samples) if entry[2]]
        body = "".join(f"\n## {heading}\n\n{text}" for _, heading, text in tables)
        peers = sorted({sample.contender for sample in samples if sample.kind.endswith("peer")})
        known = samples.facts | {"peers": ", ".join(peers) or "none"}
        facts = "".join(f"- {name}: {value}\n" for name, value in known.items())
        self.page = f"# Results\n\n{facts}{body}"
        self._facts = samples.facts
        self._chart = _draw({name: text for name, _, text in tables})
        self.regions = {name: text for name, _, text in tables} | {
            "facts": facts,
            "headline": speed.headline(samples),
            "chart": self._chart and f"![Speed-ups over the best MPI]({_CHART.name})\n",
        }

    def save(self, folder):
        (folder / "results.md").write_text(self.page)
        if self._chart:
            (folder / "chart.svg").write_text(self._chart)

    def _facts_with_note(self, old, names):
        label = f"- measured later ({', '.join(names)}): "
        kept = [line for line in old.get("facts", "").splitlines(True) if not line.startswith(label)]
        note = f"{label}farside {self._facts['farside']}; {self._facts['machine']}\n"
        return {"facts": "".join([*kept, note])}

    def updates(self, old, patterns=None):
        """The new text of a page's `old` regions. Its facts are those of the table of one host."""
        tables = [name for name, text in self.regions.items() if text.startswith("|")]
        if patterns:
            merged = {name: merge_tables(old[name], self.regions[name])
                      for name in tables if old.get(name)}
            return merged | self._facts_with_note(old, patterns)
        if "one-host" in tables:
            return self.regions
        return self.regions | self._facts_with_note(old, tables)

    def publish(self, patterns=None):
        """Rewrites the regions for which there are results. With `patterns`, only their rows."""
        for page in _PAGES:
            text = page.read_text()
            page.write_text(rewrite_regions(text, self.updates(regions_of(text), patterns)))
        _CHART.write_text(_draw(regions_of(_PAGES[0].read_text())))
