"""Per-user state: the share of a user's writings so far that were posted at night.

Each state is a dict, empty at first. Change it in place, and the bot stores it with the round.
"""


def score(writings, states):
    for writing, state in zip(writings, states, strict=True):
        state["seen"] = state.get("seen", 0) + 1
        state["nights"] = state.get("nights", 0) + bool(writing.date and writing.date.hour < 6)
    return [state["nights"] / state["seen"] for state in states]
