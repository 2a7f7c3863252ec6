"""UMUTeam's classifier of memes: CLIP's vectors of text and picture, multiplied."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from transformers import AutoModel, CLIPImageProcessorPil

from erisk_runs.classifiers.base import Post
from erisk_runs.classifiers.inputs import Inputs
from erisk_runs.classifiers.loop import Outputs
from erisk_runs.classifiers.pictures import open_picture
from erisk_runs.classifiers.pretrained import Headed, Pretrained
from erisk_runs.support.arrays import Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.hub import ModelName, loading

PATCHES = 50  # what a picture costs, in tokens


class ClipProduct(Pretrained):
    """CLIP is fine-tuned with the head. Pictures are read from the disk a batch at a time."""

    model: ModelName = "openai/clip-vit-base-patch32"
    max_tokens: int = Field(77, ge=8)
    batch: int = Field(16, ge=1)
    _processor: Any

    @property
    def usual_rate(self) -> float:
        return 2e-5

    def open(self, source: str | Path) -> None:
        super().open(source)
        if self._config.model_type != "clip":
            raise InputError(f"'{source}' is no CLIP model")
        with loading(source):
            self._processor = CLIPImageProcessorPil.from_pretrained(source)

    def inputs(self, posts: Sequence[Post]) -> Inputs:
        tokens = self.tokens(posts)

        def batch(rows: Ints) -> dict[str, torch.Tensor]:
            pixels = torch.cat([self._pixels(posts[row]) for row in rows])
            return tokens.batch(rows) | {"pixel_values": pixels}

        return Inputs(tokens.lengths + PATCHES, batch)

    def build(self) -> Headed:
        width = self._config.projection_dim
        head = torch.nn.Sequential(
            torch.nn.Dropout(self.dropout),
            torch.nn.Linear(width, width),
            torch.nn.ReLU(),
            torch.nn.Dropout(self.dropout),
            torch.nn.Linear(width, len(self.labels)),
        )
        clip = self.pretrained(AutoModel)
        for tower in (clip.text_model, clip.vision_model):
            tower.embeddings.requires_grad_(not self.freeze_embeddings)
            tower.encoder.layers[: self.frozen_layers].requires_grad_(False)
        return _Product(clip, head)

    def write(self, folder: Path) -> None:
        super().write(folder)
        self._processor.save_pretrained(folder / "model")

    def _pixels(self, post: Post) -> Any:
        if post.image is None:
            raise InputError("the classifier 'clip-product' needs a picture with every post")
        with open_picture(post.image) as picture:
            return self._processor(picture.convert("RGB"), return_tensors="pt")["pixel_values"]


class _Product(Headed):
    def forward(self, **inputs: torch.Tensor) -> Outputs:
        both = self.model(**inputs)
        # Each vector has length 1, so their product is scaled back up for the head to learn from.
        vectors = both.text_embeds * both.image_embeds * both.text_embeds.shape[1]
        return Outputs(self.head(vectors), vectors)
