"""Numbers, verdicts and tables as Markdown, and the regions of a page that hold them."""

import math
import re

MET, MISSED, ABSENT = "met", "**missed**", "–"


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


def at_least(value, bound):
    return None if value is None or bound is None else value >= bound


def at_most(value, bound):
    return at_least(bound, value)


def verdict(met):
    return ABSENT if met is None else MET if met else MISSED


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


def rewrite_regions(text, regions):
    """Replaces the text between `<!-- compare: NAME -->` and `<!-- end -->`, if NAME is given."""
    def fill(match):
        return f"{match[1]}{regions[match[2]]}{match[3]}" if regions.get(match[2]) else match[0]

    return re.sub(r"(<!-- compare: ([\w-]+) -->\n).*?(<!-- end -->)", fill, text, flags=re.DOTALL)
