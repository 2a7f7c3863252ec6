"""The long simulation: python -m benchmarks.simulation [CAMPAIGNS [PROCESSES]]"""

import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import structlog

from tests.simulation import Verdict, at_random, behaviour_for, simulate

COLUMNS = "count", "faults", "crashes", "answers", "resends", "reported", "wrong", "failed"
PROCESSES_PER_CORE = 4  # a campaign mostly sleeps


def play(seed: int) -> Verdict:
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with tempfile.TemporaryDirectory() as folder:
        behaviour = behaviour_for(seed, hopeless=seed % 7 == 6)
        verdict = simulate(behaviour, Path(folder), at_random(seed), rounds=20)
    if verdict.failures:
        print(f"seed {seed} fails: {verdict.failures}", flush=True)
    return verdict


def main(campaigns: int = 500, processes: int | None = None) -> int:
    with ProcessPoolExecutor(processes or PROCESSES_PER_CORE * os.process_cpu_count()) as pool:
        every = list(pool.map(play, range(campaigns)))
    groups: dict[str | None, list[Verdict]] = {None: []}
    for verdict in every:
        groups.setdefault(verdict.beyond, []).append(verdict)

    print(f"| campaigns | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for case, verdicts in groups.items():
        counts = [
            len(verdicts),
            sum(verdict.faults.total() for verdict in verdicts),
            sum(verdict.crashes.total() for verdict in verdicts),
            sum(verdict.answers for verdict in verdicts),
            sum(verdict.resends for verdict in verdicts),
            sum(len(verdict.reported) for verdict in verdicts),
            sum(len(verdict.wrong) for verdict in verdicts),
            sum(bool(verdict.failures) for verdict in verdicts),
        ]
        print(f"| {case or 'within the promise'} | {' | '.join(f'{n:,}' for n in counts)} |")
    for kind in ("faults", "crashes"):
        counted = sum((getattr(verdict, kind) for verdict in every), Counter())
        print(f"\n{kind}: " + ", ".join(f"{name} {count:,}" for name, count in counted.items()))
    return int(any(verdict.failures for verdict in every))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
