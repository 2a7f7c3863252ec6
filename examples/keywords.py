"""The simplest scorer: a function from a batch of writings to a number for each."""

WORDS = ("insomnia", "sleepless", "exhausted", "lay awake", "cannot sleep")


def score(writings):
    return [float(any(word in w.content.lower() for word in WORDS)) for w in writings]
