import subprocess
import sys

import pytest

from erisk_runs.parallel import CORES

pytestmark = pytest.mark.skipif(sys.platform != "linux" or CORES < 2, reason="needs GNU OpenMP")

START = """
import os, time, psutil, torch
threads = psutil.Process().num_threads
torch.set_num_threads(2)
work = lambda: torch.ones(10**6).add(1).sum().item()
work()
"""


def python(script):
    subprocess.run([sys.executable, "-c", START + script], check=True, timeout=120)


def test_dismissed_threads_end_and_come_back():
    python("""
from erisk_runs.parallel import dismiss_openmp_threads
busy = threads()
dismiss_openmp_threads()
while threads() == busy:
    time.sleep(0.01)
assert work() == 2e6 and threads() == busy
""")


def test_a_fork_does_not_wait_for_its_parents_threads():
    python("""
import signal
if not os.fork():
    signal.alarm(60)
    from erisk_runs.parallel import dismiss_openmp_threads
    dismiss_openmp_threads()
    os._exit(0)
assert os.wait()[1] == 0
""")
