"""Three stages of one's own: vectors, a running profile of them, and a learner over that."""

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression


def embed(writings):
    return HashingVectorizer(n_features=256).transform(w.content for w in writings).toarray()


def profile(writings, states, vectors):
    for state, vector in zip(states, vectors, strict=True):
        state["mean"] = 0.8 * state.get("mean", vector) + 0.2 * vector  # it stays an array
    return [state["mean"] for state in states]


class Head:
    def fit(self, users, features):  # a matrix for each user, with a row for each writing
        labels = [user.label for user in users for _ in user.writings]
        self.model = LogisticRegression().fit(np.vstack(features), labels)

    def score(self, writings, features):
        return self.model.predict_proba(features)[:, 1]
