"""A launched job, which may crash or hang, and of which nothing is left afterwards."""

import contextlib
import ctypes
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def _children():
    lists = Path("/proc/self/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split()]


def _end_orphans():
    """Ranks and daemons leave the launcher's process group, but as orphans they become ours."""
    while children := _children():
        for pid in children:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


class Job:
    """A context manager. The command and everything that it prints are appended to `log`."""

    def __init__(self, command, variables, log):
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        command = [str(word) for word in command]
        self._log = log.open("a", buffering=1)
        settings = [f"{name}={value}" for name, value in variables.items()]
        print("$", shlex.join(["env", *settings, *command]), file=self._log)
        self._scratch = tempfile.TemporaryDirectory(prefix="compare-")
        self._process = subprocess.Popen(
            command, env=os.environ | variables | {"TMPDIR": self._scratch.name},
            cwd=self._scratch.name, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=self._log, start_new_session=True)
        self._pending = b""
        self.hung = False

    def lines(self, patience, in_all=False):
        """Its output, until that ends or `patience` seconds pass: for one line, or in all."""
        output = self._process.stdout.fileno()
        start = time.monotonic()
        while True:
            deadline = (start if in_all else time.monotonic()) + patience
            while b"\n" not in self._pending:
                if not select.select([output], [], [], max(deadline - time.monotonic(), 0))[0]:
                    self.hung = True
                    return
                more = os.read(output, 65536)
                if not more:
                    return
                self._pending += more
            line, self._pending = self._pending.split(b"\n", 1)
            text = line.decode(errors="replace").rstrip()
            print(text, file=self._log)
            yield text

    def _wait_briefly(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if not self.hung:
            self._wait_briefly()
        self._process.terminate()  # mpirun then removes the ranks' files
        self._wait_briefly()
        self._process.kill()
        self._process.wait()
        _end_orphans()
        self._process.stdout.close()
        self._log.close()
        self._scratch.cleanup()
