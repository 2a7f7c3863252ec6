"""Our transformer encoder beside sentence-transformers: python -m benchmarks.encoding CORPUS"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks.yardsticks import SAMPLE_EVERY
from erisk_bot.corpus import read_corpus
from erisk_runs import Writing
from erisk_runs.core.stage import Batch
from erisk_runs.evaluation.scoring import rounds_of
from erisk_runs.methods.transformer.encoder import Transformer
from erisk_runs.support.arrays import Floats


def main(corpus: str) -> dict[str, float]:
    """Writings a second on the plain bot's sample of rounds, and the vectors' mean cosine."""
    rounds = rounds_of(read_corpus([Path(corpus)]).users)
    sample = list(islice(rounds, SAMPLE_EVERY // 2, None, SAMPLE_EVERY))

    def timed(encode: Callable[[Sequence[Writing]], Floats]) -> tuple[float, Floats]:
        began = time.perf_counter()
        vectors = np.concatenate([encode(writings) for writings in sample])
        return len(vectors) / (time.perf_counter() - began), vectors

    stage = Transformer(int8=True)
    stage.open()
    model = SentenceTransformer(stage.model, device="cpu")
    ours, found = timed(lambda writings: stage.step(Batch(writings)).vectors)
    theirs, true = timed(lambda writings: model.encode([w.content for w in writings]))
    return {"ours": ours, "theirs": theirs, "cosine": float((found * true).sum(axis=1).mean())}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1])))
