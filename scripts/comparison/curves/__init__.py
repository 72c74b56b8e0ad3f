"""The parts of scripts/curves. docs/curves.md describes the method."""
