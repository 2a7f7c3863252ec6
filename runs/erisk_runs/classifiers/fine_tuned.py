"""A pretrained transformer, fine-tuned in the standard way."""

from collections.abc import Sequence

import torch
from transformers import AutoModel

from erisk_runs.classifiers._pretrained import Headed, Pretrained
from erisk_runs.networks.examples import Post
from erisk_runs.networks.inputs import Inputs
from erisk_runs.networks.loop import Outputs


class FineTuned(Pretrained):
    """A new layer, with an output for each label, over the mean of the model's token vectors."""

    def inputs(self, posts: Sequence[Post]) -> Inputs:
        return self.tokens(posts)

    def assemble(self) -> Headed:
        head = torch.nn.Linear(self._config.hidden_size, len(self.labels))
        return _Pooled(self.pretrained(AutoModel), head)


class _Pooled(Headed):
    def forward(self, **tokens: torch.Tensor) -> Outputs:
        states = self.model(**tokens).last_hidden_state
        mask = tokens["attention_mask"].unsqueeze(-1)
        with torch.autocast(states.device.type, enabled=False):  # or many scores would tie
            vectors = (states.float() * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
            return Outputs(self.head(vectors), vectors)
