"""Run by PyEvALL's own interpreter: scores each case in the file named, and prints the results."""

import json
import sys
from pathlib import Path

from pyevall.evaluation import PyEvALLEvaluation

results = []
for case in json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")):
    options = {"hierarchy": case["hierarchy"]} if case["hierarchy"] else {}
    report = PyEvALLEvaluation().evaluate(
        case["given"], case["truth"], case["metrics"], log_level="none", **options
    )
    found = report.report["metrics"]
    results.append({name: found[name]["results"]["average_per_test_case"] for name in found})
print(json.dumps(results))
