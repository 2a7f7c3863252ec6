"""An NLI model as it is, which sorts posts by the descriptions of their labels alone."""

from erisk_runs.classifiers._examples import Examples
from erisk_runs.classifiers._pretrained import Headed
from erisk_runs.classifiers.nli import Nli
from erisk_runs.errors import InputError


class ZeroShot(Nli):
    """`fit` takes the labels' names and reads no post; `start` takes them from `descriptions`."""

    def learn(self, examples: Examples) -> None:
        self.prepare(examples)
        self._network = self.build().to(self.place)

    def start(self, *, multi_label: bool) -> None:
        self._labels, self._multi_label = tuple(self.descriptions), multi_label
        self.open(self.model)
        self._network = self.build().to(self.place)

    def assemble(self) -> Headed:
        if self.entailment is None:
            raise InputError(f"'{self.model}' is no NLI model: it has no label for entailment")
        return super().assemble()
