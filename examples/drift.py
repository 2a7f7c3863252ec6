"""Reading another stage's past: how far a writing lies from the user's last ten."""

import numpy as np


def score(writings, earlier):  # a matrix for each writing's user, which ends with this writing
    return [np.linalg.norm(past[-1] - past[-10:].mean(axis=0)) for past in earlier]
