"""From a network's logits to probabilities, and to how wrong they are."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from erisk_runs.networks.examples import Targets
from erisk_runs.stage import Floats

Loss = Literal["cross-entropy", "squared"]  # the second is regression on the share of votes


@dataclass(frozen=True)
class Objective:
    multi_label: bool
    loss: Loss = "cross-entropy"
    apart: bool = False  # each logit answers for its own label, even if only one label can hold

    def probabilities(self, logits: torch.Tensor) -> torch.Tensor:
        if self.multi_label:
            return logits.sigmoid()
        return (logsigmoid(logits) if self.apart else logits).softmax(dim=1)

    def losses(self, logits: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        """One for each example."""
        if self.loss == "squared":
            return (self.probabilities(logits) - shares).square().sum(dim=1)
        if self.multi_label or self.apart:
            return binary_cross_entropy_with_logits(logits, shares, reduction="none").mean(dim=1)
        return -(logits.log_softmax(dim=1) * shares).sum(dim=1)


def example_weights(targets: Targets, balance: float) -> Floats:
    """Weights with a mean of 1. At a `balance` of 0 posts count alike, and at 1 labels do."""
    shares = targets.shares
    if targets.multi_label:
        shares = np.hstack([shares, 1 - shares])  # a label's absence is a class too
    weights = shares @ np.maximum(shares.sum(axis=0), 1) ** -balance
    return np.asarray(weights / weights.mean())
