"""The parts of scripts/compare. docs/performance.md describes the method."""


class Refusal(Exception):
    """Why the comparison cannot go on, and what to do about it."""
