"""A Hugging Face sequence classifier, used as it is."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from erisk_runs.core.cached import CachedStage
from erisk_runs.core.output import Output
from erisk_runs.core.stage import Batch
from erisk_runs.support.errors import InputError, some, suggest
from erisk_runs.support.files import digest_of, files_in
from erisk_runs.support.hardware import best_device, passes, tokens_a_pass
from erisk_runs.support.hub import Checkpoint, ModelName, loading, model_file

USUAL_TOKENS = 512


class HuggingFace(CachedStage):
    """The probability of `label`, read from at most `max_tokens` at the `keep` of a writing."""

    model: ModelName  # a folder, relative to the runs file, or else an id
    label: str | None = None  # may be left out for a model with one output
    revision: str | None = None  # becomes the commit that was loaded
    max_tokens: int | None = Field(None, ge=8)  # by default 512, or the model's limit if lower
    keep: Literal["start", "end"] = "start"
    device: str | None = None  # by default a GPU, if there is one
    _network: Any
    _tokenizer: Any
    _column: int
    _digest: str  # of the sources as they were loaded

    def model_post_init(self, _context: Any) -> None:
        with loading(self.model):
            from transformers import AutoModelForSequenceClassification

            self._digest = digest_of(self.sources())
            if isinstance(self.model, str):
                self.revision = model_file(self.model, "config.json", self.revision).parent.name
            checkpoint = Checkpoint(self.model, self.keep, self.revision)
            network, report = checkpoint.load(
                AutoModelForSequenceClassification, output_loading_info=True
            )
            self._network, self._tokenizer = (
                network.to(best_device(self.device)).eval(),
                checkpoint.tokenizer,
            )
        if missing := sorted(report["missing_keys"]):  # they would be left random
            raise InputError(f"'{self.model}' is no trained classifier: it lacks {some(missing)}")
        columns = {name: int(n) for n, name in self._network.config.id2label.items()}
        if self.label not in columns and (self.label or len(columns) > 1):
            cause = f"has no label '{self.label}'" if self.label else "needs the positive 'label'"
            raise InputError(f"'{self.model}' {cause}; {suggest(self.label or '', columns)}")
        self._column = columns.get(self.label, 0)
        limit = checkpoint.most_tokens
        self.max_tokens = self.max_tokens or min(limit, USUAL_TOKENS)
        if self.max_tokens > limit:
            raise InputError(f"'max_tokens': '{self.model}' reads at most {limit}")

    def sources(self) -> list[Path]:
        return [*files_in(self.model), *super().sources()]

    @property
    def cached_by_default(self) -> bool:
        return True

    @property
    def loaded_sources(self) -> str:
        return self._digest

    def version(self) -> str:
        return self._digest

    def compute(self, batch: Batch) -> Output:
        """Texts of like length pass together, so that little is padding."""
        texts = [writing.content for writing in batch.writings]
        lengths = np.array([len(ids) for ids in self._tokens(texts)["input_ids"]])
        pads = self._tokenizer.pad_token and self._network.config.pad_token_id is not None
        budget = tokens_a_pass(self._network.device) if pads else 0
        scores = np.zeros(len(texts))  # 0 where a tokenizer makes no token of a blank text
        for part in passes(np.flatnonzero(lengths), lengths, budget):
            scores[part] = self._probabilities([texts[row] for row in part])
        return Output(scores)

    def _tokens(self, texts: list[str], **options: Any) -> Any:
        return self._tokenizer(texts, truncation=True, max_length=self.max_tokens, **options)

    def _probabilities(self, texts: list[str]) -> Any:
        import torch

        tokens = self._tokens(texts, padding=len(texts) > 1, return_tensors="pt")
        with torch.inference_mode():
            logits = self._network(**tokens.to(self._network.device)).logits.cpu().double()
        multi_label = self._network.config.problem_type == "multi_label_classification"
        apart = multi_label or logits.shape[1] == 1
        return (logits.sigmoid() if apart else logits.softmax(dim=1))[:, self._column].numpy()
