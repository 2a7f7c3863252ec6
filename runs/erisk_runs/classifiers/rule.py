"""From probabilities to labels."""

from dataclasses import dataclass, replace

import numpy as np

from erisk_runs.classifiers.metrics import macro_f1
from erisk_runs.classifiers.votes import Votes
from erisk_runs.support.arrays import Bools, Floats

FEWEST_TO_TUNE = 100


@dataclass(frozen=True)
class Rule:
    """The label whose probability is highest against its bar or, of several, all that reach it."""

    bars: tuple[float, ...]
    several: bool = False
    may_be_empty: bool = False

    @classmethod
    def plain(cls, votes: Votes) -> Rule:
        answers = votes.hard[votes.decided]
        return cls((0.5,) * len(votes.labels), votes.several, not answers.any(axis=1).all())

    def tuned(self, votes: Votes, probabilities: Floats) -> Rule:
        """Lowers rare labels' bars as far as suits macro-F1. Only one number is chosen."""
        truth, probabilities = votes.hard[votes.decided], probabilities[votes.decided]
        if len(truth) < FEWEST_TO_TUNE:
            return self
        frequencies = (truth.sum(axis=0) + 1) / (len(truth) + 1)
        bars = (tuple((frequencies**power / 2).tolist()) for power in np.linspace(0, 1, 11))
        rules = (replace(self, bars=lowered) for lowered in bars)
        return max(rules, key=lambda rule: macro_f1(truth, rule.decide(probabilities)))

    def decide(self, probabilities: Floats) -> Bools:
        heights = probabilities / self.bars
        first = np.eye(len(self.bars), dtype=bool)[heights.argmax(axis=1)]
        return np.asarray((self.several & (heights >= 1)) | (first & (not self.may_be_empty)))

    def certainty(self, probabilities: Floats) -> Floats:
        """From 0, where the least change would give another answer, to 1."""
        bars = np.array(self.bars)
        if self.several:
            room = np.where(probabilities < bars, bars, 1 - bars)
            return np.asarray((np.abs(probabilities - bars) / room).min(axis=1))
        heights = np.sort(probabilities / bars)
        return np.asarray((heights[:, -1] - heights[:, -2]) / heights.sum(axis=1))
