"""Reading the history: how much of a writing repeats the words of the user's last few.

Each history is oldest first, and ends with the writing itself. `last` comes from the runs file.
"""


def score(writings, histories, last):
    scores = []
    for writing, history in zip(writings, histories, strict=True):
        words = set(writing.content.lower().split())
        earlier = {word for w in history[-last - 1 : -1] for word in w.content.lower().split()}
        scores.append(len(words & earlier) / max(len(words), 1))
    return scores
