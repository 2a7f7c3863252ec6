"""A class with `fit`. `erisk-bot train` fits it, tunes the policy and pickles the instance."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline


class BagOfWords:
    def __init__(self, c=1.0):
        self.model = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=1 / c))

    def fit(self, users):
        texts = [w.content for user in users for w in user.writings]
        self.model.fit(texts, [user.label for user in users for _ in user.writings])

    def score(self, writings):
        return self.model.predict_proba([w.content for w in writings])[:, 1]
