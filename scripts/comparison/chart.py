"""The speed-ups as an SVG chart: a bar for each, on a logarithmic axis."""

import math
from html import escape

from .markup import ABSENT, parse_table

_WIDTH, _LEFT, _RIGHT, _ROW, _BAR = 860, 250, 70, 32, 11
_SERIES = (("Drop-in speed-up", "drop-in, through farside-run", "#0072b2"),
           ("Native speed-up", "native API", "#e69f00"))
_INK, _GRID = "#222", "#ddd"


def _text(x, y, words, anchor="start", extra=""):
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {extra}>{escape(words)}</text>'


def _box(x, y, width, height, colour):
    return (f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{colour}"/>')


def _speed_ups(table):
    """For each row that has any: its title, and the cell of each series, such as "1.5x"."""
    heading, rows = parse_table(table)
    columns = [heading.index(column) for column, _, _ in _SERIES]
    return [(row[0], [row[column] for column in columns]) for row in rows
            if any(row[column] != ABSENT for column in columns)]


def _value(cell):
    return float(cell.rstrip("x").replace(",", ""))


def _panel(title, rows, top):
    """Returns the shapes, and where the next panel starts."""
    values = [_value(cell) for _, cells in rows for cell in cells if cell != ABSENT]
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
    for index, (pattern, cells) in enumerate(rows):
        y = top + index * _ROW + 9
        shapes.append(_text(_LEFT - 8, y + _BAR + 4, pattern, "end"))
        for cell, (_, _, colour) in zip(cells, _SERIES):
            if cell != ABSENT:
                start, end = sorted((x_of(1), x_of(_value(cell))))
                shapes += [_box(start, y, end - start, _BAR - 1, colour),
                           _text(end + 4, y + _BAR - 2, cell, extra='font-size="10"')]
            y += _BAR
    return shapes, bottom + 48


def draw(panels):
    """`panels` maps a title to its table. Empty if there is no speed-up to show."""
    shapes, top = [], 84
    for title, table in panels.items():
        if rows := table and _speed_ups(table):
            more, top = _panel(title, rows, top)
            shapes += more
    if not shapes:
        return ""
    legend = [_text(16, 26, "Times faster than the best MPI for each pattern",
                    extra='font-weight="bold" font-size="16"')]
    for x, (_, title, colour) in zip((16, 240), _SERIES):
        legend += [_box(x, 42, 20, _BAR - 1, colour), _text(x + 26, 51, title)]
    height = top - 20
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="12" fill="{_INK}">',
        _box(0, 0, _WIDTH, height, "#fff"), *legend, *shapes, "</svg>\n"])
