#!/usr/bin/env python3
"""The page and the timeline that farside-profile draws.

    pictures_test.py TOOL text LAUNCH...    from a job whose window has a hostile name
    pictures_test.py TOOL browser [FOLDER]  in Chromium, which leaves screenshots in FOLDER

LAUNCH runs native.cpp's program.
"""

import html.parser
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile

HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"><!-- &lt; \\\" é"
UNPRINTABLE = b"\nend 1\r\x1b[2J\xff"
SHOWN = "\\x0aend 1\\x0d\\x1b[2J\\xff"
KINDS = ("single_get single_put single_atomic flush request issue lock unlock fence epoch signal "
         "barrier collective window").split()


class Page(html.parser.HTMLParser):
    """A page's elements, and the text within each."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.attributes: set[str] = set()
        self.texts: list[tuple[str, str]] = []
        self.feed(source)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data: str) -> None:
        self.texts.append((self.tags[-1] if self.tags else "", data))

    def text_in(self, tag: str) -> list[str]:
        return [text for where, text in self.texts if where == tag]

    def check_shows_as_text(self, title: str) -> None:
        assert title in self.text_in("td"), self.text_in("td")
        assert self.tags.count("script") == 1 and "img" not in self.tags, self.tags
        assert not self.attributes & {"src", "href", "onerror"}, self.attributes
        assert "owned" not in "".join(self.text_in("script") + self.text_in("title"))


def run(*command: object, status: int = 0) -> str:
    done = subprocess.run([str(each) for each in command], capture_output=True, text=True,
                          timeout=100, check=False)
    assert done.returncode == status, done
    return done.stdout if status == 0 else done.stderr


def made_up_profile(ranks: int) -> bytes:
    """Written from docs/profile-format.md: a stencil on a square, with a hot rank and a slow one."""
    title, second, side = f"window '{HOSTILE}'", 10**9, round(ranks**0.5)
    per_cell, slow = (ranks - 1) // 256 + 1, ranks * 2 // 3
    lines = ["farside-profile 1", f"job {ranks} {second}"]
    flows: dict[tuple[int, int], list[int]] = {}
    totals = dict.fromkeys(KINDS, 0)
    for rank in range(ranks):
        for target, size in [((rank + step) % ranks, 4096) for step in (1, -1, side, -side)] + [(0, 8)]:
            flow = flows.setdefault((rank // per_cell, target // per_cell), [0, 0])
            flow[:] = flow[0] + 100, flow[1] + 100 * size
        waits = dict.fromkeys(KINDS, 0) | {
            "flush": second // 10 + rank * 7919 % 97 * 10**6, "lock": rank * second // 8 // ranks,
            "fence": 0 if rank == slow else second // 2}
        totals = {kind: totals[kind] + waits[kind] for kind in KINDS}
        served = 400 + (100 * ranks if rank == 0 else 0)
        lines.append(f"ranks {rank} 1 {second} 500 1639200 {served} 1638400 "
                     + " ".join(map(str, waits.values())))
    lines += [f"flow {cell[0]} {cell[1]} {flow[0]} {flow[1]}" for cell, flow in flows.items()]
    lines.append(f"window native {'0 ' * 8}{100 * ranks} 0 0 {400 * ranks} 0 0 0 {1639200 * ranks} "
                 f"0 0 0 0 {title}")
    lines += [f"cost {kind} {100 * ranks} 0 {time} {second // 100} 0 0 {title}"
              for kind, time in totals.items() if time != 0]
    lines.append(f"busy {slow} {second} {second} flush 100 0 {second // 10} 1 0 0 {title}")
    body = "".join(line + "\n" for line in lines).encode()
    checksum = 14695981039346656037
    for byte in body:
        checksum = (checksum ^ byte) * 1099511628211 % 2**64
    return body + b"end %d\n" % checksum


def test_text(tool: str, folder: pathlib.Path, launch: list[str]) -> None:
    profile, page, trace = (folder / name for name in ("profile", "page.html", "trace.json"))
    os.environb[b"TEST_NAME"] = HOSTILE.encode() + UNPRINTABLE
    os.environ["FARSIDE_PROFILE"] = str(profile)
    run(*launch, "gets")
    title = f"window '{HOSTILE}{SHOWN}'"
    assert title in run(tool, "--html", page, "--trace", trace, profile)
    Page(page.read_text(encoding="utf-8")).check_shows_as_text(title)

    events = json.loads(trace.read_bytes())["traceEvents"]
    names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert sorted(names) == ["rank 0", "rank 1", "rank 2"], names
    spans = [event for event in events if event["ph"] == "X"]
    gets = [span["args"] for span in spans if span["name"] == "single get"]
    assert {each["window"] for each in gets} == {title}
    assert 14000 <= sum(each["calls"] for each in gets) <= 15000  # see nearly_all in jobs.sh
    for one, following in zip(spans, spans[1:]):  # Perfetto drops spans that overlap
        assert one["tid"] != following["tid"] or one["ts"] + one["dur"] < following["ts"] + 1e-4

    assert "overwrite the profile" in run(tool, "--html", profile, profile, status=2)
    (part := folder / "profile.0").write_bytes(profile.read_bytes())
    assert "overwrite the profile" in run(tool, "--html", part, profile, status=2)
    assert "two pictures" in run(tool, "--html", page, "--trace", page, profile, status=2)
    assert "it has the same ranks" in run(tool, profile, profile, status=2)
    assert "No such file" in run(tool, folder / "none", status=2)
    assert "cannot write" in run(tool, "--trace", folder / "no/trace", profile, status=2)
    profile.write_bytes(profile.read_bytes().replace(b"5000", b"5001"))
    assert f"cannot read {profile}: it is damaged" in run(tool, profile, status=2)

    profile.write_bytes(made_up_profile(4096))
    assert "Rank 2730 is the busiest" in run(tool, "--html", page, profile)
    assert page.stat().st_size < 500_000


def test_browser(tool: str, folder: pathlib.Path, pictures: pathlib.Path) -> None:
    if shutil.which("chromium") is None or subprocess.call(["unshare", "--net", "true"]) != 0:
        print("This needs root, and: scripts/install-dependencies browser")
        sys.exit(77)
    browser = ["unshare", "--net", "chromium", "--headless", "--no-sandbox", "--disable-gpu",
               f"--user-data-dir={folder}/browser", "--window-size=1320,1200"]
    for ranks in (4, 4096):
        profile, page = folder / "profile", folder / "page.html"
        profile.write_bytes(made_up_profile(ranks))
        run(tool, "--html", page, profile)
        drawn = Page(run(*browser, "--dump-dom", page.as_uri()))
        drawn.check_shows_as_text(f"window '{HOSTILE}'")
        legend = [text.split()[0] for text in drawn.text_in("i") if text.strip()]
        assert legend == ["flush", "lock", "fence"], legend
        assert "The share of each rank's time." in "".join(drawn.text_in("span"))
        run(*browser, f"--screenshot={pictures}/{ranks}.png", page.as_uri())


def main() -> None:
    tool, part, *rest = sys.argv[1:]
    with tempfile.TemporaryDirectory() as name:
        if part == "text":
            test_text(tool, pathlib.Path(name), rest)
        else:
            test_browser(tool, pathlib.Path(name), pathlib.Path(rest[0] if rest else name))


if __name__ == "__main__":
    main()
