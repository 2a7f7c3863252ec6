"""What is odd about a corpus, by count and name. Notes never hold a writing."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from erisk_runs.support.errors import some


class Notes:
    def __init__(self) -> None:
        self._seen: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, oddity: str, names: Iterable[str]) -> None:
        """Counts the oddity once for each name, and a name may come again."""
        self._seen[oddity].update(names)

    def lines(self) -> list[str]:
        return [
            f"{oddity} ({names.total():,}): {some(names, 10)}"
            for oddity, names in self._seen.items()
            if names
        ]
