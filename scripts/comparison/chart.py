"""The speed-ups as an SVG chart: a bar for each, on a logarithmic axis."""

import math
from html import escape

from .markup import times

_WIDTH, _LEFT, _RIGHT, _ROW, _BAR = 860, 250, 70, 32, 11
_SERIES = (("drop_in", "drop-in, through farside-run", "#0072b2"),
           ("native", "native API", "#e69f00"))
_INK, _GRID = "#222", "#ddd"


def _text(x, y, words, anchor="start", extra=""):
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {extra}>{escape(words)}</text>'


def _box(x, y, width, height, colour):
    return (f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{colour}"/>')


def _target_mark(x, y):
    return f'<path d="M{x:.1f} {y:.1f}l-4 -6h8z" fill="{_INK}"/>'


def _panel(title, rows, top):
    """Returns the shapes, and where the next panel starts."""
    values = [v for row in rows for v in (row.drop_in, row.native, row.case.target) if v]
    low, high = min(*values, 0.8) / 1.1, max(*values, 2)

    def x_of(value):
        return _LEFT + (_WIDTH - _LEFT - _RIGHT) * math.log(value / low) / math.log(high / low)

    shapes = [_text(16, top, title, extra='font-weight="bold" font-size="14"')]
    top += 8
    bottom = top + _ROW * len(rows) + 4
    for tick in (step * 10.0**power for power in range(-3, 6) for step in (1, 2, 5)):
        if low <= tick <= high:
            shapes += [_box(x_of(tick) - 0.5, top, 1, bottom - top, _INK if tick == 1 else _GRID),
                       _text(x_of(tick), bottom + 14, f"{tick:g}x", "middle")]
    for index, row in enumerate(rows):
        y = top + index * _ROW + 9
        shapes.append(_text(_LEFT - 8, y + _BAR + 4, row.case.title, "end"))
        if row.case.target:
            shapes.append(_target_mark(x_of(row.case.target), y))
        for series, _, colour in _SERIES:
            if value := getattr(row, series):
                start, end = sorted((x_of(1), x_of(value)))
                shapes += [_box(start, y, end - start, _BAR - 1, colour),
                           _text(end + 4, y + _BAR - 2, times(value), extra='font-size="10"')]
            y += _BAR
    return shapes, bottom + 48


def draw(panels):
    """`panels` maps a title to its standings. Empty if there is no speed-up to show."""
    shapes, top = [], 84
    for title, rows in panels.items():
        if rows := [row for row in rows if row.drop_in or row.native]:
            more, top = _panel(title, rows, top)
            shapes += more
    if not shapes:
        return ""
    legend = [_text(16, 26, "Times faster than the best MPI for each pattern",
                    extra='font-weight="bold" font-size="16"')]
    for x, (_, title, colour) in zip((16, 240), _SERIES):
        legend += [_box(x, 42, 20, _BAR - 1, colour), _text(x + 26, 51, title)]
    legend += [_target_mark(364, 50), _text(374, 51, "the drop-in's target")]
    height = top - 20
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="12" fill="{_INK}">',
        _box(0, 0, _WIDTH, height, "#fff"), *legend, *shapes, "</svg>\n"])
