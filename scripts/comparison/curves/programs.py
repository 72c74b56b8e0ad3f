"""How the public benchmarks are started, and what their tables say."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

_SMALL, _LARGE = "1:16384", "32768:4194304"
_OSU_LATENCIES = ("put_latency", "get_latency", "acc_latency", "get_acc_latency")
_OSU_BANDWIDTHS = ("put_bw", "get_bw", "put_bibw")
_IMB = ("Unidir_put", "Unidir_get", "Bidir_put", "Bidir_get", "One_put_all", "One_get_all",
        "All_put_all", "All_get_all", "Put_local", "Put_all_local", "Exchange_put", "Exchange_get",
        "Accumulate", "Get_accumulate", "Fetch_and_op", "Compare_and_swap")


class Point(NamedTuple):
    curve: str
    size: int
    microseconds: float


@dataclass(frozen=True)
class Launch:
    program: str
    arguments: str

    def points(self, lines: Iterable[str]) -> Iterator[Point]:
        return _imb_points(lines) if self.program == "IMB-RMA" else _osu_points(self.program, lines)


def launches(across_hosts: bool) -> Iterator[Launch]:
    """A run of OSU has one count of iterations, so small and large sizes get one each."""
    def osu(name: str, sizes: str, near: int, far: int, more: str = "") -> Launch:
        count = far if across_hosts else near
        return Launch(f"osu_{name}", f"-m {sizes} -i {count} -x {count // 4} {more}")

    for name in _OSU_LATENCIES:
        yield osu(name, _SMALL, 20000, 200)
        yield osu(name, _LARGE, 300, 12)
    for name in _OSU_BANDWIDTHS:
        yield osu(name, _SMALL, 400, 8)
        yield osu(name, _LARGE, 24, 4, "-W 8")
    yield osu("fop_latency", "8:8", 200000, 1000)
    yield osu("cas_latency", "8:8", 200000, 1000)
    repetitions = "100,8,100" if across_hosts else "2000,32,2000"
    yield Launch("IMB-RMA", f"-msglog 0:22 -iter {repetitions} {' '.join(_IMB)}")


def _numbers(line: str) -> list[float]:
    return [float(word) for word in line.split()] if re.fullmatch(r"[\d.\s]+", line) else []


def _osu_points(program: str, lines: Iterable[str]) -> Iterator[Point]:
    for size, figure in (row[:2] for row in map(_numbers, lines) if len(row) >= 2 and row[1]):
        yield Point(program, int(size), size / figure if program.endswith("bw") else figure)


def _imb_points(lines: Iterable[str]) -> Iterator[Point]:
    """Its times have two decimals, so the bandwidth tells a short one better."""
    curve, columns = "", list[str]()
    for line in lines:
        if named := re.match(r"# Benchmarking (\w+)", line):
            curve = named[1]
        elif mode := re.match(r"#\s+MODE: (\S+)", line):
            curve = curve.split(",")[0] + (", aggregate" if mode[1] == "AGGREGATE" else "")
        elif "#bytes" in line:
            columns = line.split()
        elif (row := dict(zip(columns, _numbers(line)))) and row["#bytes"]:
            time = row.get("t[usec]") or row.get("t_max[usec]")
            if row.get("Mbytes/sec", 0) >= 1:
                time = row["#bytes"] / row["Mbytes/sec"]
            if time:
                yield Point(curve, int(row["#bytes"]), time)
