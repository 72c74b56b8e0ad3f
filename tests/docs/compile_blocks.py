#!/usr/bin/env python3
"""Compiles the C++ and C blocks of README.md and docs/*.md, without linking.

    compile_blocks.py ROOT CXX_COMMAND... --and-c C_COMMAND...

A block with an #include is a whole file. Any other is statements, in the scope of the page's
earlier ones, and finds `runtime`, `world` and `window` declared.
"""

import pathlib
import re
import subprocess
import sys

BLOCK = re.compile(r"^ *```(cpp|c)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)

HEADERS = {
    "cpp": "farside/farside.hpp algorithm array atomic chrono cstdint cstdio iostream span "
    "stdexcept thread vector",
    "c": "farside.h stdio.h stdlib.h",
}
GIVEN = {
    "cpp": "farside::Runtime& runtime, farside::Team world, farside::Window<std::uint64_t> window",
    "c": "farside_runtime* runtime, farside_team* world, farside_window* window",
}
FLAGS = {
    "cpp": ["-xc++", "-std=c++20"],
    "c": ["-xc", "-std=c99", "-pedantic-errors"],
}
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-unused-variable", "-Wno-unused-parameter",
            "-Wno-unused-but-set-variable", "-Wno-unused-function"]


def blocks_of(page, language):
    """Each block, marked so that the compiler's messages name the page and the line."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        if block[1] == language:
            line = text.count("\n", 0, block.start(2)) + 1
            yield f'#line {line} "{page}"\n{block[2]}'


def sources_of(pages, language):
    """Every whole file, and then one file with all the statements."""
    functions = "".join(f"#include <{header}>\n" for header in HEADERS[language].split())
    for number, page in enumerate(pages):
        blocks = list(blocks_of(page, language))
        yield from (block for block in blocks if "#include" in block)
        scopes = ["{\n" + block for block in blocks if "#include" not in block]
        functions += f"void page{number}(int argc, char** argv, {GIVEN[language]}) {{"
        functions += "".join(scopes) + "}" * len(scopes) + "}\n"
    yield functions


def main():
    root = pathlib.Path(sys.argv[1])
    divide = sys.argv.index("--and-c")
    commands = {"cpp": sys.argv[2:divide], "c": sys.argv[divide + 1:]}
    pages = sorted([*root.glob("README.md"), *root.glob("docs/*.md")])
    passed = True
    for language, command in commands.items():
        command += [*FLAGS[language], *WARNINGS, f"-I{root}/include", f"-I{root}/src"]
        for source in sources_of(pages, language):
            result = subprocess.run([*command, "-fsyntax-only", "-"], input=source.encode())
            passed = passed and result.returncode == 0
        count = sum(len(list(blocks_of(page, language))) for page in pages)
        print(f"{count} blocks of {language} in {len(pages)} pages")
        passed = passed and count > 0
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
