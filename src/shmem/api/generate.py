#!/usr/bin/env python3
"""Writes OpenSHMEM's headers and entry points from the tables.

usage: generate.py VERSION OUTPUT...

Each output is made from the file beside this one that has its name and ends in .in.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True  # the source tree is not ours to write to

from tables import ALIASES, BY_HANDLE, C_TYPES, FAMILIES  # noqa: E402


@dataclass(frozen=True)
class Routine:
    name: str
    result: str
    parameters: tuple[str, ...]
    body: str
    generic: str  # its generic name; empty if it has none, or an alias of its type stands for it

    def declaration(self, name: str, specifier: str = "") -> str:
        # ISO C++ has no _Complex.
        mark = "__extension__ " * any("_Complex" in each for each in self.parameters)
        return f"{mark}{specifier}{self.result} {name}({', '.join(self.parameters) or 'void'})"

    @property
    def arguments(self) -> str:
        return ", ".join(each.rsplit(" ", 1)[1] for each in self.parameters)

    @property
    def parameter_types(self) -> tuple[str, ...]:
        return tuple(each.rsplit(" ", 1)[0] for each in self.parameters)


def _routines() -> Iterator[Routine]:
    for family in FAMILIES:
        bare = family.name.replace("*", "")
        # The name less its prefix, the type, its size, and whether the generic form lists it.
        variants = [(f"{name}_{bare}", C_TYPES[name], f"sizeof({C_TYPES[name]})",
                     family.is_generic and ALIASES.get(name) not in family.types)
                    for name in family.types]
        variants += [(family.name.replace("*", size), "void",
                      "1" if size == "mem" else str(int(size) // 8), False) for size in family.sizes]
        for stem, c_type, size, is_listed in variants or [(bare, "", "", False)]:
            for context in ("", "ctx_")[:1 + family.has_context]:
                name = family.prefix + context + stem
                words = {"T": c_type, "SIZE": size, "NAME": f'"{name}"',
                         "CALL": f'{{"{name}", {"ctx" if context else "SHMEM_CTX_DEFAULT"}}}'}

                def fill(text: str) -> str:
                    return re.sub(r"\b(T|SIZE|NAME|CALL)\b", lambda word: words[word[0]], text)

                parameters = ["shmem_ctx_t ctx"] * bool(context) + fill(family.parameters).split(", ")
                yield Routine(name, fill(family.result), tuple(filter(None, parameters)),
                              fill(family.body), f"shmem_{bare}" if is_listed else "")


ROUTINES = tuple(_routines())
BY_NAME = {routine.name: routine for routine in ROUTINES}


def _generic_groups() -> dict[str, list[Routine]]:
    groups: dict[str, list[Routine]] = {}
    for routine in ROUTINES:
        if routine.generic:
            groups.setdefault(routine.generic, []).append(routine)
    return groups


def _choices(routines: Iterable[Routine], position: int) -> str:
    """Associations by the pointer at that position, which may have fewer or more qualifiers."""
    def pointers(routine: Routine) -> list[str]:
        pointer = routine.parameter_types[position]
        plain = pointer.removeprefix("const ")
        return list(dict.fromkeys([pointer, plain, f"volatile {plain}"]))

    return ", ".join(f"{pointer}: {each.name}" for each in routines for pointer in pointers(each))


def _selection(generic: str, routines: list[Routine]) -> str:
    """A selection must be valid even where it is not chosen, hence the inner one's default."""
    first, second = (f"FARSIDE_SHMEM_{which}(__VA_ARGS__, 0, 0)" for which in ("FIRST", "SECOND"))
    handle = routines[-1].parameter_types[0]
    with_handle = [each for each in routines if each.parameter_types[0] == handle]
    if not handle.startswith("shmem_"):
        selection = f"_Generic({first}, {_choices(routines, 0)})"
    elif with_handle == routines:
        selection = f"_Generic({second}, {_choices(routines, 1)})"
    else:
        inner = f"_Generic({second}, {_choices(with_handle, 1)}, default: farside_shmem_bad_type)"
        others = _choices([each for each in routines if each not in with_handle], 0)
        selection = f"_Generic({first}, {handle}: {inner}, {others})"
    return f"#define {generic}(...) {selection}(__VA_ARGS__)"


def c11_forms() -> Iterator[str]:
    for generic, routines in _generic_groups().items():
        yield _selection(generic, routines)
    for generic, (handle, other) in BY_HANDLE.items():
        yield (f"#define {generic}(...) _Generic(FARSIDE_SHMEM_FIRST(__VA_ARGS__, 0, 0), "
               f"{handle}: {other}, default: {generic})(__VA_ARGS__)")


def overloads() -> Iterator[str]:
    groups = _generic_groups() | {name: [BY_NAME[other]] for name, (_, other) in BY_HANDLE.items()}
    for generic, routines in groups.items():
        for each in routines:
            if generic not in BY_NAME or BY_NAME[generic].parameter_types != each.parameter_types:
                call = f"{each.name}({each.arguments})"
                yield f"{each.declaration(generic, 'inline ')} {{ return {call}; }}"


def prototypes(prefix: str) -> Iterator[str]:
    return (f"{routine.declaration(prefix + routine.name)};" for routine in ROUTINES)


def definitions() -> Iterator[str]:
    """Each name is weak, so that a profiler can take it and call the one with a p."""
    for each in ROUTINES:
        result = each.result.removeprefix("FARSIDE_SHMEM_NORETURN ")
        value = f"static_cast<{result}>(({each.body}))"
        statement = each.body if result != each.result else f"return {value}"
        yield f"{each.declaration('p' + each.name)} {{ {statement}; }}"
        yield f'{each.declaration(each.name)} __attribute__((weak, alias("p{each.name}")));'


def main(version: str, outputs: Iterable[Path]) -> None:
    parts = {"VERSION": [version], "PROTOTYPES": prototypes(""), "C11_FORMS": c11_forms(),
             "OVERLOADS": overloads(), "PROFILING_PROTOTYPES": prototypes("p"),
             "DEFINITIONS": definitions()}
    for output in outputs:
        template = Path(__file__).with_name(f"{output.name}.in").read_text()
        output.write_text(re.sub(r"@(\w+)@", lambda part: "\n".join(parts[part[1]]), template))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], map(Path, sys.argv[2:]))
