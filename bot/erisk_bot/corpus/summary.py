"""What a corpus holds, in figures."""

from statistics import median
from typing import Any

from erisk_bot.corpus.corpus import Corpus


def summarise(corpus: Corpus) -> dict[str, Any]:
    """Plain data for JSON. It holds no writing."""
    labels = [user.label for user in corpus.users]
    lengths = [len(user.writings) for user in corpus.users]
    writings = [writing for user in corpus.users for writing in user.writings]
    dates = [writing.date for writing in writings if writing.date]
    return {
        "users": len(labels),
        "positive": labels.count(1),
        "negative": labels.count(0),
        "unlabelled": labels.count(None),
        "writings": len(writings),
        "rounds": max(lengths),
        "titled": sum(bool(writing.title) for writing in writings),
        "blank": sum(not (writing.title or writing.text) for writing in writings),
        "threads": sum(writing.thread is not None for writing in writings),
        "undated": len(writings) - len(dates),
        "first_date": min(dates).isoformat() if dates else None,
        "last_date": max(dates).isoformat() if dates else None,
        "history": {"min": min(lengths), "median": median(lengths), "max": max(lengths)},
        "splits": [str(split) for split in corpus.splits],
        "notes": corpus.notes,
    }
