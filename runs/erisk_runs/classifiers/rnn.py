"""UC3M's model B, for single posts: a GRU or LSTM over words or characters."""

from pydantic import Field

from erisk_runs.classifiers._embedded import Embedded
from erisk_runs.networks.layers import Recurrence, Recurrent


class Rnn(Embedded, Recurrence):
    length: int = Field(350, ge=1)

    def summary(self) -> Recurrent:
        return Recurrent(self.embedding, self)
