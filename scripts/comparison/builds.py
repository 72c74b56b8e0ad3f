"""Builds farside, and the benchmark for each peer."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import Refusal
from .mpis import mpi_of_option

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "benchmarks"
_ROUTES = {"osc": "mca_osc_farside.so", "pmpi": "libfarside-mpi.so"}


def _run(command, **variables):
    result = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        raise Refusal(f"{' '.join(map(str, command))} failed:\n{result.stdout}")
    return result.stdout


class Build:
    """A Meson build folder of farside. One that is `foreign` is only read."""

    def __init__(self, folder, foreign=False):
        self.folder = folder
        self.own = folder / "compare"
        if not (folder / "build.ninja").exists():
            if foreign:
                raise Refusal(f"{folder} is not a Meson build folder")
            print(f"Setting up {folder}", flush=True)
            _run(["meson", "setup", folder, ROOT])
        if not foreign:
            _run(["ninja", "-C", folder, "build.ninja"])  # brings Meson's lists up to date
        self.options = {row["name"]: row["value"] for row in self._info("buildoptions")}
        if not self.options["benchmarks"]:
            raise Refusal(f"{folder} has no benchmarks: run meson configure -Dbenchmarks=true")
        self.mpi = mpi_of_option(self.options["mpi"])
        installed = [Path(row["filename"][0]) for row in self._info("targets") if row["installed"]]
        self._products = {path.name: path for path in installed}
        self.bench = self._products["farside-bench"]
        self.runner = self._products["farside-run"]
        self.back_ends = [name for name in ("ofi", "ucx") if f"farside-{name}.so" in self._products]
        self.has_shmem = any(name.startswith("libfarside-shmem") for name in self._products)
        self.routes = [route for route, product in _ROUTES.items()
                       if any(name.startswith(product) for name in self._products)]

    def _info(self, topic):
        return json.loads((self.folder / "meson-info" / f"intro-{topic}.json").read_text())

    @property
    def optimised(self):
        return self.options["optimization"] in ("2", "3") and self.options["b_sanitize"] == "none"

    @property
    def description(self):
        bench = next(row for row in self._info("targets") if row["name"] == "farside-bench")
        compiler = _run([*bench["target_sources"][0]["compiler"], "--version"]).splitlines()[0]
        return f"{self._info('projectinfo')['version']}, built by {compiler}"

    def default_route(self):
        named = re.search(r"--route (\w+) .*default", _run([self.runner, "--help"]))
        if not named:
            raise Refusal(f"{self.runner} --help does not name its default route")
        return named[1]

    def make(self):
        """What would be installed, and so no tests."""
        print("Building farside", flush=True)
        targets = [path.relative_to(self.folder) for path in self._products.values()]
        _run(["ninja", "-C", self.folder, *targets])

    def plain_bench(self, mpi, api="mpi"):
        """Where the benchmark is that knows nothing but `mpi`, or that and its OpenSHMEM."""
        return self.own / "programs" / (mpi.name + "-shmem" * (api == "shmem")) / "farside-bench"

    def make_plain_bench(self, mpi, api="mpi"):
        program = self.plain_bench(mpi, api)
        self._make_bench(program, mpi, program.parent.name, with_shmem=api == "shmem")

    def native_bench(self, other):
        """Where this tree's benchmark is that uses the headers and library of the build `other`."""
        return self.own / "programs" / "-".join(["native", *other.folder.parts[1:]]) / "farside-bench"

    def make_native_bench(self, other):
        info = json.loads((other.folder / "meson-info/meson-info.json").read_text())
        headers, libraries = Path(info["directories"]["source"]) / "include", other.folder / "src"
        self._make_bench(self.native_bench(other), other.mpi, other.folder, headers,
                         [f"-L{libraries}", "-lfarside", f"-Wl,-rpath,{libraries}"])

    def _make_bench(self, program, mpi, title, headers=None, libraries=(), with_shmem=False):
        inputs = [*SOURCES.rglob("*.?pp"), *(headers.rglob("*.h*") if headers else ())]
        newest = max(path.stat().st_mtime for path in inputs)
        flags = ["-DFARSIDE_BENCH_NATIVE", f"-I{headers}"] if headers else []
        flags += ["-DFARSIDE_BENCH_SHMEM"] * with_shmem
        if program.exists() and program.stat().st_mtime > newest:
            return
        print(f"Building the benchmark for {title}", flush=True)
        program.parent.mkdir(parents=True, exist_ok=True)
        compiler = os.environ.get("CXX", "c++")

        def mpicc(*arguments):
            _run([mpi.oshcc if with_shmem else mpi.mpicc, *arguments], OMPI_CC=compiler,
                 OSHMEM_CC=compiler, MPICH_CC=compiler)

        def compile_one(source):
            output = program.with_name(source.stem + ".o")
            mpicc("-std=c++20", "-O3", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", *flags, "-c",
                  source, "-o", output)
            return output

        optional = {"native_suite": headers, "shmem_suite": with_shmem}
        sources = [path for path in SOURCES.glob("*.cpp") if optional.get(path.stem, True)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compile_one, sources))
        mpicc(*objects, *libraries, "-pthread", f"-Wl,-rpath,{mpi.mpicc.parents[1] / 'lib'}",
              "-o", program)
