"""A policy that learns when to stop from a user's scores so far, after UNSL's entry of 2022."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier


def summary(scores):
    return [scores[-1], np.mean(scores), np.max(scores), len(scores)]


class Stop:
    def fit(self, users, scores):  # each user's held-out scores
        pairs = zip(users, scores, strict=True)
        seen = [(own[:n], user.label) for user, own in pairs for n in (1, 3, 10, 30)]
        self.tree = DecisionTreeClassifier(max_depth=3, min_samples_leaf=5, random_state=0)
        self.tree.fit([summary(own) for own, _ in seen], [label for _, label in seen])

    def signal(self, scores, states):  # `train` chooses the threshold
        for score, state in zip(scores, states, strict=True):
            state["scores"] = [*state.get("scores", []), score][-30:]
        return self.tree.predict_proba([summary(state["scores"]) for state in states])[:, 1]
