"""The one training loop, its objectives, and the one way to run a network."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import structlog
import torch
from pydantic import BaseModel, Field, field_validator
from safetensors.torch import save_file
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from erisk_runs.classifiers.base import Targets
from erisk_runs.classifiers.inputs import Inputs
from erisk_runs.classifiers.metrics import macro_f1
from erisk_runs.support.arrays import Bools, Floats, Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.hardware import best_device, has_bfloat16, passes, tokens_a_pass
from erisk_runs.support.progress import track

Loss = Literal["cross-entropy", "squared"]  # the second is regression on the share of votes
WEIGHTS = "weights.safetensors"  # a stored network's file
WARM_UP = 0.06  # of all steps; the learning rate then falls to zero in a straight line

log = structlog.get_logger()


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


class Outputs(NamedTuple):
    """What every network's `forward` returns, with a row for each example."""

    logits: torch.Tensor
    vectors: torch.Tensor  # the layer before the head


class Schedule(BaseModel):
    """The loop's settings, which every network has among its own."""

    epochs: int = Field(30, ge=1)  # at most
    patience: int = Field(3, ge=1)  # epochs without a gain on the held-out examples
    stop_on: Literal["loss", "f1"] = "loss"
    batch: int = Field(32, ge=1)
    learning_rate: float | None = Field(None, gt=0)  # by default, what suits the network
    weight_decay: float = Field(0.01, ge=0)
    loss: Loss = "cross-entropy"
    balance: float = Field(0.0, ge=0, le=1)  # 1 gives each label the same weight in all
    bfloat16: bool = False  # where the hardware has instructions for it
    device: str | None = Field(None, exclude=True)  # by default a GPU, if there is one

    @field_validator("device")
    @classmethod
    def _usable(cls, device: str | None) -> str | None:
        try:
            torch.empty(0, device=device)
        except RuntimeError, AssertionError:
            raise ValueError(f"this machine has no '{device}'") from None
        return device

    @property
    def place(self) -> torch.device:
        return best_device(self.device)

    @property
    def halved(self) -> bool:
        return self.bfloat16 and has_bfloat16(self.place)

    @property
    def rounding(self) -> float:
        """How far a probability may move when examples are batched differently."""
        return 0.05 if self.halved else 1e-4

    def precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.place.type, torch.bfloat16, enabled=self.halved)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def train_network(
    network: torch.nn.Module,
    inputs: Inputs,
    targets: Targets,
    held_out: Bools,
    schedule: Schedule,
    objective: Objective,
    usual_rate: float = 1e-3,
) -> None:
    """Train in place, under `seeded`, and keep the epoch that does best on the held-out rows."""
    random = np.random.default_rng(int(torch.randint(2**31, ())))
    learned, held = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    shares = torch.tensor(targets.shares, dtype=torch.float32)
    weights = torch.tensor(example_weights(targets, schedule.balance), dtype=torch.float32)
    parameters = [p for p in network.to(schedule.place).parameters() if p.requires_grad]
    rate = schedule.learning_rate or usual_rate
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=schedule.weight_decay, fused=True)
    steps = schedule.epochs * math.ceil(len(learned) / schedule.batch)
    rates = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP * steps), 1 - step / steps)
    )

    def loss_of(logits: torch.Tensor, rows: Ints) -> torch.Tensor:
        return (objective.losses(logits.float().cpu(), shares[rows]) * weights[rows]).mean()

    least, best_epoch, best = math.inf, 0, []
    for epoch in range(1, schedule.epochs + 1):
        network.train()
        batches = inputs.shuffled(learned, schedule.batch, random)
        for rows in track(batches, f"epoch {epoch} of at most {schedule.epochs}"):
            with schedule.precision():
                logits = _forward(network, inputs, rows, schedule.place).logits
            if not (loss := loss_of(logits, rows)).isfinite():
                raise InputError(f"training diverged: try a 'learning_rate' below {rate:g}")
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(parameters, 1)
            optimiser.step()
            optimiser.zero_grad()
            rates.step()
        if not len(held):
            continue
        logits = run_network(network, inputs, schedule, held).logits
        found = replace(targets, shares=objective.probabilities(logits).numpy())
        f1 = macro_f1(*(side.hardened().shares > 0 for side in (targets.take(held), found)))
        loss_held = float(loss_of(logits, held))
        log.info("held out", epoch=epoch, loss=round(loss_held, 4), macro_f1=round(f1, 4))
        if (error := loss_held if schedule.stop_on == "loss" else -f1) < least:
            least, best_epoch, best = error, epoch, [p.detach().clone() for p in parameters]
        elif epoch - best_epoch >= schedule.patience:
            break
    for parameter, value in zip(parameters, best, strict=False):
        parameter.data = value


def run_network(
    network: torch.nn.Module, inputs: Inputs, schedule: Schedule, rows: Ints | None = None
) -> Outputs:
    """The outputs for at least one example, in float32 on the CPU."""
    rows = np.arange(len(inputs.lengths)) if rows is None else rows
    place = schedule.place
    parts = list(passes(rows, inputs.lengths, tokens_a_pass(place) * inputs.lightness))
    network.eval()
    with torch.no_grad(), schedule.precision():
        outputs = [_forward(network, inputs, part, place) for part in track(parts, "classifying")]
    order = np.argsort(np.concatenate(parts))  # `rows` ascend
    return Outputs(*(torch.cat(part).float().cpu()[order] for part in zip(*outputs, strict=True)))


def save_weights(network: torch.nn.Module, folder: Path) -> None:
    """As copies: on a GPU, a recurrent layer's are views of one block, which cannot be saved."""
    weights = {name: t.cpu().clone().contiguous() for name, t in network.state_dict().items()}
    save_file(weights, folder / WEIGHTS)


def _forward(network: torch.nn.Module, inputs: Inputs, rows: Ints, place: torch.device) -> Outputs:
    return Outputs(*network(**{name: t.to(place) for name, t in inputs.batch(rows).items()}))
