"""Reading the thread: how many replies to the user sound worried.

`thread` is None in the writings feed, and in corpora without discussions.
"""

PHRASES = ("are you ok", "see a doctor", "worried about you")


def score(writings):
    return [worried_replies(w.thread.messages) if w.thread else 0 for w in writings]


def worried_replies(messages):
    own = {message.id for message in messages if message.is_target}
    replies = [m.text.lower() for m in messages if m.parent in own and not m.is_target]
    return sum(any(phrase in reply for phrase in PHRASES) for reply in replies)
