"""Timing one process at a time. This one stays small, since a child inherits its peak memory."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import psutil

ROOT = Path(__file__).parent.parent
BOT = [sys.executable, "-m", "erisk_bot"]
CALL = """
import time
from pathlib import Path
from erisk_bot import api
{}
began = time.perf_counter()
{}
print(time.perf_counter() - began)
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    output: str = ""

    def __str__(self) -> str:
        digits = 2 if self.seconds < 1 else 1 if self.seconds < 100 else 0
        return f"{self.seconds:,.{digits}f} s, {self.megabytes:,.0f} MB"


class Stopwatch:
    """Runs commands in a folder of their own, with the log in its `log.txt` and no cache."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("ERISK_")}
        self.env |= {"PYTHONPATH": str(ROOT)}
        self.served = Timing(0, 0)

    def process(self, *command: object, cached: bool = False) -> Timing:
        if not cached:
            shutil.rmtree(self.folder / ".erisk-cache", ignore_errors=True)
        began, process = time.perf_counter(), self._start(*command)
        with ThreadPoolExecutor(1) as thread:
            output = thread.submit(_output(process).read)
            together = _peak_with_workers(process.pid, output)
        timing = _ended(process, began)
        timing = Timing(timing.seconds, max(timing.megabytes, together), output.result())
        if process.returncode not in {0, 3}:
            raise SystemExit(f"{command} failed; see {self.folder / 'log.txt'}")
        return timing

    def bot(self, *arguments: object, cached: bool = False) -> Timing:
        return self.process(*BOT, *arguments, cached=cached)

    def module(self, name: str, *arguments: object) -> Timing:
        return self.process(sys.executable, "-m", f"benchmarks.{name}", *arguments)

    def yardstick(self, name: str, argument: object) -> Timing:
        """It plays the server that is being served, and says itself what it timed."""
        timing = self.module("yardsticks", name, self.env["ERISK_URL"], argument)
        return timing._replace(seconds=json.loads(timing.output)["seconds"])

    def call(self, statement: str, imports: str = "") -> Timing:
        """Only the statement is timed, as in a notebook that has imported the package."""
        timing = self.process(sys.executable, "-c", CALL.format(imports, statement))
        return timing._replace(seconds=float(timing.output.split()[-1]))

    @contextmanager
    def serving(self, corpus: Path, feed: str = "writings") -> Iterator[None]:
        """A new campaign. Afterwards `served` has the server's time to start, and its memory."""
        for journal in self.folder.glob("campaign.db*"):
            journal.unlink()
        self.env |= {"ERISK_TOKEN": "token", "ERISK_FEED": feed}
        began, server = time.perf_counter(), self._start(*BOT, "serve", corpus, "--port", 0)
        try:
            url = _output(server).readline().split(" at ")[1].partition(";")[0]
            self.env["ERISK_URL"], ready = url, time.perf_counter() - began
            yield
        finally:
            server.terminate()
            memory = _ended(server, began).megabytes
        self.served = Timing(ready, memory)

    def _start(self, *command: object) -> subprocess.Popen[str]:
        with (self.folder / "log.txt").open("a") as log:
            return subprocess.Popen(
                [str(part) for part in command],
                cwd=self.folder,
                env=self.env,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )


def _output(process: subprocess.Popen[str]) -> IO[str]:
    assert process.stdout
    return process.stdout


def _peak_with_workers(pid: int, output: Future[str]) -> float:
    """The megabytes of a process and its children together, looked at until its output ends."""
    peak = 0
    while wait([output], timeout=0.5).not_done:
        with suppress(psutil.Error):
            family = [top := psutil.Process(pid), *top.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
    return peak / 1e6


def _ended(process: subprocess.Popen[str], began: float) -> Timing:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    megabyte = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return Timing(time.perf_counter() - began, usage.ru_maxrss / megabyte)
