"""A small network over linguistic features, which need no pretrained model."""

from collections.abc import Sequence

import numpy as np

from erisk_runs.classifiers._integration import Integration
from erisk_runs.networks.examples import Post
from erisk_runs.posts.style import FEATURES, style_of
from erisk_runs.stage import Floats


class Linguistic(Integration):
    """Its vectors are the features themselves, for knowledge integration to draw on."""

    def vectors(self, posts: Sequence[Post]) -> Floats:
        return np.reshape([style_of(post.text) for post in posts], (len(posts), len(FEATURES)))

    def predict_with_vectors(self, posts: Sequence[Post]) -> tuple[Floats, Floats]:
        return self.predict(posts), self.vectors(posts)

    def views(self, posts: Sequence[Post]) -> list[Floats]:
        return [self.vectors(posts)]
