"""Who runs the cases."""

from dataclasses import dataclass, field

from .mpis import Mpi


@dataclass(frozen=True)
class Contender:
    name: str
    kind: str  # native, drop-in, shmem, peer, shmem-peer or limit
    mpi: Mpi
    variables: dict = field(default_factory=dict)
    wrapper: tuple = ()  # goes between mpirun and the program
    bench: object = None  # the program, if it is not the build's own

    @property
    def is_farside(self):
        return self.kind in ("native", "drop-in", "shmem")

    @property
    def api(self):
        return {"native": "native", "shmem": "shmem", "shmem-peer": "shmem"}.get(self.kind, "mpi")


def farside_contenders(build, setup):
    for back_end in build.back_ends if setup.networked else [None]:
        suffix = f"-{back_end}" if back_end else ""
        variables = {"FARSIDE_TRANSPORT": back_end} if back_end else {}
        if setup.loopback:
            variables["FARSIDE_SHM"] = "0"
        yield Contender("native" + suffix, "native", build.mpi, variables)
        if build.has_shmem:
            yield Contender("shmem" + suffix, "shmem", build.mpi, variables)
        for route in build.routes:
            yield Contender(route + suffix, "drop-in", build.mpi, variables,
                            (build.runner, "--route", route))


def _peers(mpi, setup):
    if mpi.family == "openmpi":
        across = ["pt2pt"] if mpi.major < 5 else ["rdma"]  # osc/rdma 4 cannot span TCP hosts
        for osc in across if setup.hosts > 1 else ["rdma", "sm"]:
            yield Contender(f"{mpi.name}-{osc}", "peer", mpi, {"OMPI_MCA_osc": osc})
        if mpi.oshcc:
            yield Contender(f"oshmem-{mpi.version}", "shmem-peer", mpi, {
                "OMPI_MCA_opal_common_ucx_tls": "any", "OMPI_MCA_opal_common_ucx_devices": "any",
                "UCX_TLS": "tcp,self" if setup.hosts > 1 else "sm,self,tcp"})
    elif setup.hosts > 1 and mpi.netmods:
        for netmod in mpi.netmods:
            yield Contender(f"{mpi.name}-{netmod}", "peer", mpi,
                            {"MPIR_CVAR_CH4_NETMOD": netmod, "UCX_TLS": "tcp,self"})
    else:
        yield Contender(mpi.name, "peer", mpi)


def contenders_for(setup, build, mpis):
    """In the order in which they take turns."""
    yield Contender("limit", "limit", build.mpi)
    yield from farside_contenders(build, setup)
    for mpi in mpis:
        yield from _peers(mpi, setup)
