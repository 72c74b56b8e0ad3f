"""What is measured, and where."""

from dataclasses import dataclass, replace

FARSIDE = ("native", "drop-in")
LIBRARIES = (*FARSIDE, "peer")


@dataclass(frozen=True)
class Setup:
    """Where the ranks run."""

    ranks: int = 2
    hosts: int = 1
    bound: bool = True  # a core each
    loopback: bool = False  # one host, but through farside's network back ends

    @property
    def networked(self):
        return self.hosts > 1 or self.loopback


@dataclass(frozen=True)
class Case:
    """One command line of farside-bench."""

    section: str
    name: str
    title: str
    arguments: str
    setup: Setup
    kinds: tuple = LIBRARIES  # of the contenders that run it
    native_arguments: str = None  # where the native API has a better way
    limit: str = None  # the case that measures the machine's limit for it
    alone: bool = False  # needs fresh processes
    slowness: int = 1  # multiplies the time given to it


_BOTH, _NEAR, _FAR = ("one-host", "two-hosts"), ("one-host",), ("two-hosts",)

# name, title, arguments and sections. Rows on which some peer fails come last, since that costs a
# new launch.
_PATTERNS = (
    ("put", "put 8 B, flush", "put_latency -m 8:8", _BOTH),
    ("get", "get 8 B, flush", "get_latency -m 8:8", _BOTH),
    ("fetch-add", "fetch-add, flush", "fop_latency", _BOTH),
    ("scattered-put", "scattered puts, each", "scattered_put", _BOTH),
    ("scattered-add", "scattered adds, each", "scattered_acc", _BOTH),
    ("put-1m", "put 1 MiB, flush", "put_latency -m 1M:1M", _BOTH),
    ("get-1m", "get 1 MiB, flush", "get_latency -m 1M:1M", _BOTH),
    ("add-1m", "accumulate 1 MiB, flush", "acc_latency -m 1M:1M", _BOTH),
    ("strided", "strided put, flush", "strided_put", _BOTH),
    ("lock", "lock, put, unlock", "put_latency -m 8:8 -s lock", _BOTH),
    ("deferred-lock", "deferred lock, put, unlock", "put_latency -m 8:8 -s deferred_lock", _FAR),
    ("fence", "put, fence", "put_latency -m 8:8 -s fence", _BOTH),
    ("pipeline", "start, put, complete in a pipeline", "put_latency -m 8:8 -s pscw", _BOTH),
    ("allocate", "allocate and free", "alloc_free", _BOTH),
    ("alloc-mem", "MPI_Alloc_mem, fill and free", "alloc_mem", _NEAR),
    ("ping-pong", "hand-over with a flag or signal", "flag_pingpong", _BOTH),
    ("hot-word", "fetch-add by both ranks on one word", "hot_word", _NEAR),
    ("busy-target", "fetch-add on a computing target", "busy_target", _FAR),
    ("swap", "compare-and-swap, flush", "cas_latency", _BOTH),
    ("malloc-put", "put on malloc memory", "put_latency -m 8:8 -w create", _NEAR),
    ("malloc-add", "fetch-add on malloc memory", "fop_latency -w create", _NEAR),
    ("exchange-64k", "both put 64 KiB, MPI_Alloc_mem", "exchange -m 64k:64k -w alloc_mem", _NEAR),
    ("exchange-1m", "both put 1 MiB, MPI_Alloc_mem", "exchange -m 1M:1M -w alloc_mem", _NEAR),
)

TEAM_SIZES = (2, 4, 8, 16, 32, 64)
GROWTH = {  # the smaller count; the other is ten times that
    "windows": 100,
    "regions": 1000,
    "pending": 100_000,
    "blocks": 10_000,
}


def _compared(section, setup, extras):
    for name, title, arguments, sections in _PATTERNS:
        if section in sections:
            case = Case(section, name, title, arguments, setup)
            if name == "ping-pong":
                case = replace(case, native_arguments="signal_pingpong")
            yield replace(case, **extras.get(name, {}))


def _limit(section, setup, name, title):
    return Case(section, name, title, name.replace("-", "_"), setup, ("limit",))


def _one_host():
    section, setup = "one-host", Setup()
    yield from _compared(section, setup, {
        "put": {"limit": "bare-store"},
        "put-1m": {"limit": "bare-copy"},
        "add-1m": {"limit": "bare-add"},
    })
    # These native calls return their result, and need no flush.
    for name, title, pattern, limit in (
        ("fetch-add-alone", "fetch-add", "fop_latency", "bare-fetch-add"),
        ("get-chain", "get, each needing the last", "get_chain", "bare-load-chain"),
        ("get-alone", "get, overlapping", "get_latency -m 8:8", "bare-load"),
    ):
        yield Case(section, name, title, pattern + " -s flush_local", setup, ("native",),
                   limit=limit)
    for name, title in (
        ("bare-store", "store and fence"),
        ("bare-fetch-add", "locked add"),
        ("bare-load-chain", "load, each needing the last"),
        ("bare-load", "load, overlapping"),
        ("bare-copy", "memcpy of 1 MiB"),
        ("bare-add", "vectorised add of 1 MiB"),
    ):
        yield _limit(section, setup, name, title)


def _two_hosts():
    section, setup = "two-hosts", Setup(hosts=2)
    near = {"limit": "tcp-round-trip"}
    single = ("put", "get", "fetch-add", "swap")
    yield from _compared(section, setup, dict.fromkeys(single, near))
    yield _limit(section, setup, "tcp-round-trip", "raw TCP round trip")


def _irregular():
    """Each of these times the host MPI too, in the same launch."""
    setup = Setup(hosts=2)
    for job in ("histogram", "gather", "tickets"):
        for style, title, kinds in (("_list", "one list", ("native",)),
                                    ("", "a call for each element", FARSIDE),
                                    ("_call", "remote functions", ("native",))):
            yield Case("irregular", (job + style).replace("_", "-"), f"{job}: {title}", job + style,
                       setup, kinds, slowness=3)
    for pattern, title in (("breadth_first", "breadth-first search"), ("kmers", "counting k-mers"),
                           ("conjugate_gradient", "conjugate gradient")):
        yield Case("irregular", pattern.replace("_", "-"), title, pattern, setup, ("native",),
                   slowness=3)
    for pattern in ("allreduce", "reduce", "broadcast", "scan", "alltoall", "alltoallv"):
        for size, title in (("8", "8 B"), ("1M", "1 MiB")):
            yield Case("collectives", f"{pattern}-{size.lower()}", f"{pattern} {title}",
                       f"{pattern} -m {size}:{size}", setup, ("native",))
    yield Case("collectives", "start-barrier", "started barrier", "start_barrier", setup, ("native",))


def _shmem():
    for section, setup in (("shmem-host", Setup()), ("shmem-hosts", Setup(hosts=2))):
        for name, title, arguments in (
            ("p", "p, quiet", "p_latency"),
            ("g", "g", "g_latency"),
            ("fetch-add", "fetch-add", "fop_latency"),
            ("scattered-put", "scattered p, each", "scattered_put"),
            ("scattered-add", "scattered adds, each", "scattered_acc"),
            ("scattered-get", "scattered get_nbi, each", "scattered_get"),
            ("global-p", "p, quiet on a global", "global_p"),
            ("global-fetch-add", "fetch-add on a global", "global_fop"),
            ("ping-pong", "data, fence, flag, and back", "fence_pingpong"),
            ("lock", "lock, p, unlock", "lock_latency"),
            ("put-1m", "put 1 MiB, quiet", "put_latency -m 1M:1M"),
            ("barrier", "barrier", "barrier"),
            ("sum-8", "sum of 8 B", "sum -m 8:8"),
            ("sum-1m", "sum of 1 MiB", "sum -m 1M:1M"),
            ("allocate", "malloc and free", "alloc_free"),
        ):
            yield Case(section, name, title, arguments, setup, ("shmem", "shmem-peer"))


def _threads():
    for name, title, arguments, kinds in (
        ("one-thread", "one thread", "-m 1:1", LIBRARIES),
        ("two-threads", "two threads", "-m 2:2", LIBRARIES),
        ("shared-context", "two threads on one context", "-m 2:2 --shared-context", ("native",)),
    ):
        yield Case("threads", name, title, "message_rate " + arguments, Setup(bound=False), kinds,
                   slowness=3)


def _crowd():
    for name, title, arguments in (
        ("hot-word", "fetch-add by all on one word", "hot_word"),
        ("hot-lock", "the same under an exclusive lock", "hot_word -s lock"),
        ("fence", "put, fence", "put_latency -m 8:8 -s fence"),
        ("allocate", "allocate and free", "alloc_free"),
    ):
        yield Case("crowd", name, title, arguments, Setup(ranks=4, bound=False), slowness=3)


def _cost():
    for place, setup in (("host", Setup()), ("network", Setup(hosts=2))):
        yield Case("cost", f"startup-{place}", "start-up", "startup", setup, FARSIDE, alone=True)
        yield Case("cost", f"resident-{place}", "MPI alone", "bare_resident", setup, ("limit",))
        for what, count in GROWTH.items():
            for n in (count, 10 * count):
                yield Case("growth", f"{what}-{n}-{place}", what, f"many_{what} -m {n}:{n}", setup,
                           FARSIDE, alone=True)
    for ranks in TEAM_SIZES:
        for place in ("host", "network"):
            setup = Setup(ranks=ranks, bound=False, loopback=place == "network")
            if ranks in (TEAM_SIZES[0], TEAM_SIZES[-1]):
                yield Case("ranks", f"idle-flush-{ranks}-{place}", "idle flush_all", "idle_flush",
                           setup, FARSIDE if place == "host" else ("native",), slowness=3)
            yield Case("ranks", f"window-{ranks}-{place}", "a window", "window_cost", setup,
                       ("native",), slowness=3)


def _nwchem():
    for name, title, setup in (("one-host", "one host", Setup()),
                               ("two-hosts", "two hosts", Setup(hosts=2))):
        yield Case("nwchem", name, title, "", setup, ("drop-in", "peer"), alone=True)


CASES = (*_one_host(), *_two_hosts(), *_irregular(), *_shmem(), *_threads(), *_crowd(), *_cost(),
         *_nwchem())
SECTIONS = tuple(dict.fromkeys(case.section for case in CASES))
MAIN_SECTIONS = ("one-host", "two-hosts")


def cases_of(section):
    return [case for case in CASES if case.section == section]


def find_case(section, name):
    return next(case for case in cases_of(section) if case.name == name)
