"""The MPIs on this machine, and how each starts a job that stays on it."""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import Refusal

TEST_HOSTS = Path(__file__).resolve().parents[1] / "test-hosts"
_LOOPBACK_ONLY = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def _output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          check=False).stdout


@functools.cache
def why_no_hosts():
    """Empty if network namespaces can be made."""
    return _output(TEST_HOSTS, "--check").strip()


@dataclass(frozen=True)
class Mpi:
    family: str  # openmpi or mpich
    version: str
    mpicc: Path
    mpirun: Path
    netmods: tuple  # MPICH's

    @property
    def name(self):
        return f"{self.family}-{self.version}"

    @property
    def major(self):
        return int(self.version.split(".")[0])

    @property
    def oshcc(self):
        """The compiler of its OpenSHMEM, if it has one."""
        wrapper = self.mpicc.with_name("oshcc")
        return wrapper if self.family == "openmpi" and wrapper.exists() else None

    def launcher(self, setup):
        """The command that goes before a program, and its variables."""
        interface = "eth0" if setup.hosts > 1 else "lo"
        variables = dict.fromkeys(
            ("FARSIDE_INTERFACE", "UCX_NET_DEVICES", "FI_TCP_IFACE", "FI_NET_IFACE",
             "FI_SOCKETS_IFACE", "OMPI_MCA_btl_tcp_if_include"), interface)
        variables |= {
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_mtl": "^ofi,psm,psm2",
            "OMPI_MCA_osc": "^ucx",
            "OMPI_MCA_btl": "self,tcp" if setup.hosts > 1 else "self,vader",
            "IPATH_NO_BACKTRACE": "1",
        }
        if setup.hosts > 1:
            each = setup.ranks // setup.hosts
            return [TEST_HOSTS, "--pin", setup.hosts, each, self.mpirun], variables
        command = [] if why_no_hosts() else list(_LOOPBACK_ONLY)
        if setup.ranks > 2:
            cores = sorted(os.sched_getaffinity(0))[:2]
            command += ["taskset", "-c", ",".join(map(str, cores))]
            variables["OMPI_MCA_mpi_yield_when_idle"] = "1"
        command += [self.mpirun, "-n", setup.ranks, "--bind-to", "core" if setup.bound else "none"]
        if self.family == "mpich":
            command += ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]
        else:
            command += ["--oversubscribe"]
            variables["OMPI_MCA_oob_tcp_if_include"] = "lo"
        return command, variables


def mpi_at(mpicc):
    """The MPI of a compiler wrapper such as PREFIX/bin/mpicc or /usr/bin/mpicc.mpich."""
    mpicc = Path(mpicc).absolute()
    mpirun = mpicc.with_name(mpicc.name.replace("mpicc", "mpirun"))
    if not mpicc.exists() or not mpirun.exists():
        raise Refusal(f"an MPI needs both {mpicc} and {mpirun}")
    banner = _output(mpirun, "--version")
    version = re.search(r"\d+\.\d+\.\d+", banner)
    if not version or not re.search("HYDRA|Open ?(MPI|RTE)", banner):
        raise Refusal(f"{mpirun} is neither Open MPI's nor MPICH's: it says {banner[:200]!r}")
    if "HYDRA" not in banner:
        return Mpi("openmpi", version[0], mpicc, mpirun, ())
    device = re.search(r"Device:\s*ch4:(.+)", _output(mpicc.with_name("mpichversion")))
    return Mpi("mpich", version[0], mpicc, mpirun, tuple(device[1].split()) if device else ())


def system_mpis():
    """Debian's, which differ by a suffix, or else the one on the PATH."""
    found = [shutil.which("mpicc." + family) for family in ("openmpi", "mpich")]
    found = list(filter(None, found)) or filter(None, [shutil.which("mpicc")])
    return [mpi_at(mpicc) for mpicc in found]


def mpi_of_option(option):
    """The MPI that Meson's `mpi` option names."""
    if "/" in option:
        return mpi_at(option)
    for mpi in system_mpis():
        if mpi.family == option:
            return mpi
    raise Refusal(f"farside is built for {option}, whose mpicc is not on the PATH")


def install_peers(folder):
    """Puts conda-forge's Open MPI and MPICH in `folder`, unless they are there."""
    for package in ("openmpi", "mpich"):
        if (folder / package / "bin/mpicc").exists():
            continue
        if not shutil.which("micromamba"):
            raise Refusal("--install-peers needs micromamba on the PATH")
        print(f"Installing conda-forge's {package} in {folder / package}", flush=True)
        subprocess.run(["micromamba", "create", "--yes", "--quiet", "--override-channels",
                        "--channel", "conda-forge", "--prefix", folder / package, package],
                       check=True)
