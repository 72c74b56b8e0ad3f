"""Numbers and tables as Markdown, and the regions of a page that hold them."""

import math
import re

ABSENT = "–"
_REGION = re.compile(r"(<!-- compare: ([\w-]+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)


def number(value):
    """Three significant digits, and never an exponent."""
    if value is None:
        return ABSENT
    if value == 0:
        return "0"
    digits = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, digits):,.{max(digits, 0)}f}"


def scaled(value, factor):
    return None if value is None else value * factor


def nanoseconds(microseconds):
    return number(scaled(microseconds, 1000))


def ratio(numerator, denominator):
    return numerator / denominator if numerator is not None and denominator else None


def times(factor):
    return ABSENT if factor is None else number(factor) + "x"


def table(heading, rows):
    """Empty without rows."""
    rows = list(rows)
    if not rows:
        return ""
    widths = [max(3, *map(len, column)) for column in zip(heading, *rows)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]
    return "".join(
        "| " + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + " |\n"
        for row in (heading, rule, *rows))


def parse_table(text):
    """The heading and the rows of what `table` made."""
    heading, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")]
                         for line in text.splitlines())
    return heading, rows


def merge_tables(old, new):
    """`old` with the rows of `new`. One that it lacks goes before the next that it has."""
    (old_heading, old_rows), (new_heading, new_rows) = parse_table(old), parse_table(new)
    heading = list(dict.fromkeys(old_heading + new_heading))
    rows = [dict(zip(old_heading, row)) for row in old_rows]
    place = len(rows)
    for row in reversed(new_rows):
        titles = [known[heading[0]] for known in rows]
        if row[0] in titles:
            place = titles.index(row[0])
            del rows[place]
        rows.insert(place, dict(zip(new_heading, row)))
    return table(heading, ([row.get(column, ABSENT) for column in heading] for row in rows))


def regions_of(text):
    return {match[2]: match[3] for match in _REGION.finditer(text)}


def rewrite_regions(text, regions):
    """Replaces the text between `<!-- compare: NAME -->` and `<!-- end -->`, if NAME is given."""
    return _REGION.sub(lambda match: match[1] + (regions.get(match[2]) or match[3]) + match[4], text)
