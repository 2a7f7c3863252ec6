"""UMUTeam's knowledge integration: one network over the vectors of several classifiers."""

from collections.abc import Sequence

from pydantic import Field

from erisk_runs.classifiers._base import AnyClassifier
from erisk_runs.classifiers._integration import Integration
from erisk_runs.networks.examples import Examples, Post
from erisk_runs.stage import Floats


class KnowledgeIntegration(Integration):
    """The parts are trained first, unless they come trained, and then stay as they are."""

    parts: list[AnyClassifier] = Field(min_length=1)

    def prepare(self, examples: Examples) -> None:
        for part in self.parts:
            if not part.fitted:
                part.fit(*examples)

    def views(self, posts: Sequence[Post]) -> list[Floats]:
        return [part.vectors(posts) for part in self.parts]
