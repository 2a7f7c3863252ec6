"""The long simulation: python -m benchmarks.simulation [CAMPAIGNS]"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import structlog

from tests.simulation import Verdict, at_random, behaviour_for, simulate


def main(campaigns: int) -> int:
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    groups: dict[str | None, list[Verdict]] = {None: []}
    for seed in range(campaigns):
        with tempfile.TemporaryDirectory() as folder:
            behaviour = behaviour_for(seed, hopeless=seed % 25 == 24)
            verdict = simulate(behaviour, Path(folder), at_random(seed), rounds=20)
        groups.setdefault(verdict.beyond, []).append(verdict)
        if not verdict.beyond and (verdict.wrong or verdict.needless_duplicates):
            print(f"seed {seed} fails: {verdict}", flush=True)

    print("| campaigns | count | faults | crashes | answers | wrong or missing | in campaigns |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case, verdicts in groups.items():
        counts = [
            len(verdicts),
            sum(verdict.faults.total() for verdict in verdicts),
            sum(verdict.crashes.total() for verdict in verdicts),
            sum(verdict.answers for verdict in verdicts),
            sum(verdict.wrong for verdict in verdicts),
            sum(verdict.wrong > 0 for verdict in verdicts),
        ]
        print(f"| {case or 'within the promise'} | {' | '.join(f'{n:,}' for n in counts)} |")
    for kind in ("faults", "crashes"):
        counted = sum((getattr(verdict, kind) for verdict in groups[None]), Counter())
        print(f"\n{kind}: " + ", ".join(f"{name} {count:,}" for name, count in counted.items()))
    return int(any(verdict.wrong or verdict.needless_duplicates for verdict in groups[None]))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 500))
