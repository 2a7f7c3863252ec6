"""A scorer in another environment. It needs nothing of ours: a line of JSON in, a line out."""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    scores = [float("awake" in w["content"].lower()) for w in request["writings"]]
    print(json.dumps({"id": request["id"], "scores": scores}), flush=True)
