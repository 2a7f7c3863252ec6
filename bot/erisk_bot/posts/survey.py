"""A first pass over a file of posts, so that a bad row shows before any time is spent."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import islice

from erisk_bot.posts.records import Record
from erisk_runs.support.errors import InputError


class Survey:
    def __init__(self, records: Iterable[Record], *, needs_ids: bool) -> None:
        self.count = 0
        self.columns: dict[str, None] = {}  # rows of JSON Lines may differ in theirs
        digest = hashlib.sha256()
        named: dict[str, int] = {}
        for record in records:
            if needs_ids and not any(record.id):
                raise InputError(f"{record.place}: a run file needs each post's id; give --id")
            if needs_ids and named.setdefault(record.name, hash(record.post)) != hash(record.post):
                raise InputError(f"{record.place}: another post has the same id")
            self.count += 1
            self.columns |= dict.fromkeys(record.cells)
            digest.update(_content(record))
        self.digest = digest.hexdigest()

    def unchanged(self, records: Iterator[Record]) -> Iterator[Record]:
        """A later pass, which fails at its end if the posts are no longer the same."""
        digest = hashlib.sha256()
        for record in islice(records, self.count):
            digest.update(_content(record))
            yield record
        if digest.hexdigest() != self.digest or next(records, None):
            raise InputError("the file of posts changed while it was being labelled; start again")


def _content(record: Record) -> bytes:
    return repr((record.post.text, record.post.image and record.post.image.resolve())).encode()
