"""UC3M's models A and D: a convolution over a post's words or characters."""

from pydantic import Field

from erisk_runs.classifiers._embedded import Embedded
from erisk_runs.networks.layers import Convolution


class Cnn(Embedded):
    kernel: int = Field(3, ge=1)

    def summary(self) -> Convolution:
        return Convolution(self.embedding, self.size, self.kernel)
