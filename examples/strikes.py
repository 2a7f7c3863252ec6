"""A policy of one's own: alert at a user's third high score, and rank users by their count."""


def decide(scores, states, strikes):
    for score, state in zip(scores, states, strict=True):
        state["count"] = state.get("count", 0) + (score >= 0.5)
    counts = [state["count"] for state in states]
    return [count >= strikes for count in counts], counts
