"""The results as one page and a chart, and their place in the manual."""

from . import chart, costs, speed
from .builds import ROOT
from .markup import MET, MISSED, rewrite_regions

_PAGES = (ROOT / "docs/performance.md", ROOT / "README.md")
_CHART = ROOT / "docs/performance.svg"


def _tables(samples):
    """The name of each one's region, its heading, and its text."""
    return [
        ("one-host", "One host", speed.against_peers(samples, "one-host")),
        ("two-hosts", "Two hosts", speed.against_peers(samples, "two-hosts")),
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


class Report:
    def __init__(self, samples):
        tables = [entry for entry in _tables(samples) if entry[2]]
        body = "".join(f"\n## {heading}\n\n{text}" for _, heading, text in tables)
        self.tally = f"Targets met: {body.count(f' {MET} |')}; missed: {body.count(MISSED)}."
        peers = sorted({sample.contender for sample in samples if sample.kind == "peer"})
        known = samples.facts | {"peers": ", ".join(peers) or "none"}
        facts = "".join(f"- {name}: {value}\n" for name, value in known.items())
        self.page = f"# Results\n\n{facts}{body}\n{self.tally}\n"
        self._chart = chart.draw({place.capitalize(): speed.standings(samples, section)
                                  for section, place in speed.PLACES.items()})
        self.regions = {name: text for name, _, text in tables} | {
            "facts": facts,
            "headline": speed.headline(samples),
            "chart": self._chart and f"![Speed-ups over the best MPI]({_CHART.name})\n",
        }

    def save(self, folder):
        (folder / "results.md").write_text(self.page)
        if self._chart:
            (folder / "chart.svg").write_text(self._chart)

    def publish(self):
        """Rewrites the regions for which there are results, and leaves the others."""
        for page in filter(lambda page: page.exists(), _PAGES):
            page.write_text(rewrite_regions(page.read_text(), self.regions))
        if self._chart:
            _CHART.write_text(self._chart)
