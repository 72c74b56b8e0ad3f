"""Draws curves with gnuplot: for each benchmark its times, and beside them their ratios."""

import subprocess
from pathlib import Path

from .results import TOLERANCE, Curve, Panel, contenders_of

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
_COLUMNS, _WIDTH, _ROW_HEIGHT = 4, 1200, 190


def _plot(title: str, lines: list[tuple[str, str, Curve]], further: str = "") -> str:
    lines = [line for line in lines if line[2]]
    styles = ", ".join(f"'-' with lines lw 1.5 lc '{colour}' title '{name}'"
                       for name, colour, _ in lines)
    data = "".join("".join(f"{size} {value}\n" for size, value in sorted(curve.items())) + "e\n"
                   for _, _, curve in lines)
    return f"set title '{title}'\nplot {styles}{further}\n{data}unset key\n"


def draw(panels: list[Panel], path: Path) -> None:
    """Benchmarks with one size have no curve."""
    names = contenders_of(panels)
    panels = [panel for panel in panels if len(panel.best_peer) > 1]
    rows = -(-2 * len(panels) // _COLUMNS)
    script = f"""
        set terminal svg size {_WIDTH},{rows * _ROW_HEIGHT} font 'sans-serif,11' background 'white' noenhanced
        set multiplot layout {rows},{_COLUMNS}
        set logscale xy; set grid lc '#dddddd' lt 1; unset mytics; set key top left
        set title offset 0,-0.7; set lmargin 8; set xrange [1:2**22]
        set xtics ('1 B' 1, '64 B' 2**6, '4 KiB' 2**12, '256 KiB' 2**18)
    """
    for panel in panels:
        ours = list(zip(names, _COLOURS))
        script += "set autoscale y; set ytics autofreq 10; unset mytics\n"
        script += _plot(f"{panel.title} (µs)",
                        [("best MPI", "black", panel.best_peer),
                         *((name, colour, panel.ours.get(name, {})) for name, colour in ours)])
        script += "set yrange [*<0.5:2]; set ytics (0.01, 0.03, 0.1, 0.25, 0.5, 1, 2)\n"
        script += _plot("over the best MPI", [(name, colour, panel.ratios(name)) for name, colour in ours],
                        f", {TOLERANCE} lc 'black' dt 2")
    path.write_bytes(subprocess.run(["gnuplot"], input=script.encode(), stdout=subprocess.PIPE,
                                    check=True).stdout)
