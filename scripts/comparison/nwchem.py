"""The application: Debian's NWChem, on benchmarks/water.nw."""

import re
import shutil
import time
from pathlib import Path

from .builds import SOURCES

_ENERGY = -152.5523468  # hartree
_TOLERANCE = 1e-6
_PATIENCE = 12  # the whole job gets this many times what one pattern gets


def program_for(mpi):
    return shutil.which(f"nwchem.{mpi.family}")


def command(mpi, build):
    """The program and its variables. Another release of the family stands in by its libraries."""
    variables = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    libraries = mpi.mpicc.parents[1] / "lib"
    if libraries != Path("/usr/lib"):
        aliases = build.plain_bench(mpi).with_name("aliases")
        shutil.rmtree(aliases, ignore_errors=True)
        aliases.mkdir(parents=True)
        for library in libraries.glob("libmpi*.so.*"):  # Debian's MPICH has other names for these
            (aliases / library.name.replace("libmpi", "libmpich")).symlink_to(library)
        variables["LD_LIBRARY_PATH"] = f"{libraries}:{aliases}"
    return [program_for(mpi), SOURCES / "water.nw"], variables


def watch(job, patience):
    """The seconds from the launch to NWChem's last line, and the status."""
    start, energy, limit = time.monotonic(), None, patience * _PATIENCE
    for line in job.lines(limit, in_all=True):
        if found := re.search(r"CCSD total energy / hartree\s*=\s*(\S+)", line):
            energy = float(found[1])
        elif "Total times" in line and energy:
            right = abs(energy - _ENERGY) < _TOLERANCE
            return time.monotonic() - start, "ok" if right else "wrong data"
    return None, f"over {limit:g} s" if job.hung else "fails"
