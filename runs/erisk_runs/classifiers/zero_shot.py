"""An NLI model as it is, which sorts posts by the descriptions of their labels alone."""

from erisk_runs.classifiers._pretrained import Headed
from erisk_runs.classifiers.nli import Nli
from erisk_runs.errors import InputError
from erisk_runs.networks.examples import Examples, Post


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
