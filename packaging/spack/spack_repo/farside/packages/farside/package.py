"""The recipe for Spack 1.0 and later. It builds the clone that holds it."""

from pathlib import Path

from spack.package import conflicts, depends_on, requires, variant, version  # type: ignore
from spack_repo.builtin.build_systems.meson import MesonPackage  # type: ignore


class Farside(MesonPackage):  # type: ignore
    """One-sided communication over shared memory, libfabric and UCX. It can also replace the
    one-sided layer of an unmodified MPI program."""

    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    variant("ofi", default=True, description="Build the libfabric back end")
    variant("ucx", default=True, description="Build the UCX back end")
    variant("benchmarks", default=True, description="Build farside-bench")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("meson@1.0:", type="build")
    depends_on("mpi")
    depends_on("hwloc@2.1:")
    depends_on("libfabric", when="+ofi")
    depends_on("ucx+thread_multiple", when="+ucx")

    requires("platform=linux")
    conflicts("%gcc@:11", msg="farside needs the C++20 of GCC 12")
    conflicts("%clang@:13", msg="farside needs the C++20 of Clang 14")

    def meson_args(self) -> list[str]:
        def choice(name: str, on: str, off: str) -> str:
            return f"-D{name}={on if self.spec.satisfies('+' + name) else off}"

        return [
            f"-Dmpi={self.spec['mpi'].mpicc}",
            choice("ofi", "enabled", "disabled"),
            choice("ucx", "enabled", "disabled"),
            choice("benchmarks", "true", "false"),
            "-Dtests=disabled",
            "-Dexamples=false",
            "-Dunity=on",
        ]
