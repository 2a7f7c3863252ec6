"""Koltcov et al.'s classifiers: a label holds as far as the post entails its description."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from pydantic import Field, StringConstraints
from transformers import AutoModelForSequenceClassification

from erisk_runs.classifiers.base import Examples, Post
from erisk_runs.classifiers.inputs import Inputs
from erisk_runs.classifiers.loop import Objective, Outputs
from erisk_runs.classifiers.pretrained import Headed, Pretrained
from erisk_runs.support.errors import InputError, suggest
from erisk_runs.support.hub import ModelName

NLI_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
TEMPLATE = "This text is about {}."
Template = Annotated[str, Field(pattern=r"\{\}")]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Nli(Pretrained):
    """Fine-tuned as NLI: each post makes a pair with each label, true or false by its votes.

    The head is two-way. An NLI model's neutral and contradiction together stand for false, and
    any other model is given a new head.
    """

    model: ModelName = NLI_MODEL
    descriptions: dict[str, Words] = Field(default_factory=dict)  # by default, a label's name
    template: Template = TEMPLATE
    epochs: int = Field(2, ge=1)
    batch: int = Field(16, ge=1)

    @property
    def objective(self) -> Objective:
        return Objective(self.multi_label, self.loss, apart=True)

    @property
    def falsehoods(self) -> tuple[str, ...]:
        """How the names begin of the model's outputs that stand against entailment."""
        return "contradict", "not", "non", "neutral"

    @property
    def knows_nli(self) -> bool:
        return bool(self.outputs("entail") and self.outputs(*self.falsehoods))

    def outputs(self, *beginnings: str) -> list[int]:
        """The model's outputs by name, since models order theirs differently."""
        names = self._config.id2label.items()
        return [int(n) for n, name in names if name.lower().startswith(beginnings)]

    def prepare(self, examples: Examples) -> None:
        for label in self.descriptions.keys() - self.labels:
            raise InputError(f"'descriptions': no label '{label}'; {suggest(label, self.labels)}")
        super().prepare(examples)

    def inputs(self, posts: Sequence[Post]) -> Inputs:
        descriptions = (self.descriptions.get(label, label) for label in self.labels)
        return self.tokens(posts, [self.template.replace("{}", text) for text in descriptions])

    def assemble(self) -> Headed:
        if not self.knows_nli:
            self._config.id2label = {0: "entailment", 1: "not_entailment"}
            self._config.label2id = {name: n for n, name in self._config.id2label.items()}
        model = self.pretrained(AutoModelForSequenceClassification, ignore_mismatched_sizes=True)
        return _Entailment(
            model, self.outputs("entail"), self.outputs(*self.falsehoods), len(self.labels)
        )


class _Entailment(Headed):
    def __init__(self, model: Any, true: list[int], false: list[int], labels: int) -> None:
        super().__init__(model, torch.nn.Identity())
        self.true, self.false, self.labels = true, false, labels

    def forward(self, **pairs: torch.Tensor) -> Outputs:
        output = self.model(**pairs, output_hidden_states=True)
        logits = output.logits.float()
        odds = logits[:, self.true].logsumexp(dim=1) - logits[:, self.false].logsumexp(dim=1)
        if self.model.config.is_encoder_decoder:  # such as BART, which classifies its last token
            ends = pairs["attention_mask"].sum(dim=1) - 1
            states = output.decoder_hidden_states[-1][torch.arange(len(ends)), ends]
        else:
            states = output.hidden_states[-1][:, 0].clone()  # a view would keep every token's
        posts = len(odds) // self.labels
        return Outputs(odds.reshape(posts, -1), states.reshape(posts, -1))


class ZeroShot(Nli):
    """`fit` takes the labels' names and reads no post; `start` takes them from `descriptions`."""

    @property
    def falsehoods(self) -> tuple[str, ...]:
        """A label that has no rivals is weighed without neutral, or it would hardly ever hold."""
        return tuple(n for n in super().falsehoods if n != "neutral" or not self.multi_label)

    def learn(self, examples: Examples) -> None:
        self.prepare(examples)
        self._start()

    def start(self, *, multi_label: bool) -> None:
        self._labels, self._multi_label = tuple(self.descriptions), multi_label
        self.open(self.model)
        self._start()

    def assemble(self) -> Headed:
        if not self.knows_nli:
            raise InputError(f"'{self.model}' is no NLI model: it has no label for entailment")
        return super().assemble()

    def _start(self) -> None:
        self._network = self.build().to(self.place)
        self.inputs([Post("")])  # which refuses a description that is too long
