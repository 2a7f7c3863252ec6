"""The tokens that far more users at risk use than chance would have it."""

import numpy as np
from scipy.sparse import csr_matrix

from erisk_runs.cohort import Cohort
from erisk_runs.linear.logistic import sigmoid
from erisk_runs.stage import Floats, Ints, Output

BEYOND_CHANCE = 2.8  # standard deviations at which a token gets half its weight
PRIOR_USES = 2


def markers(counts: Output, cohort: Cohort, rows: Ints) -> Floats:
    """Each token's log ratio of use between the classes, or next to 0 if that may be chance.

    A user counts as the fourth root of their writings with the token, which damps habits.
    """
    places = cohort.owner[rows], rows
    authors = csr_matrix((np.ones(len(rows)), places), (len(cohort.lengths), counts.shape[0]))
    uses = (authors @ counts.sign()).power(0.25)
    at_risk, all_uses = uses.T @ cohort.positive, uses.T @ np.ones(len(cohort.positive))
    usual = (at_risk.sum() + 1) / (all_uses.sum() + 2)
    total = all_uses + PRIOR_USES
    share = (at_risk + PRIOR_USES * usual) / total
    deviations = np.abs(share - usual) * np.sqrt(total / (usual * (1 - usual)))
    ratio = share / (1 - share) * (1 - usual) / usual
    return np.asarray(np.log(ratio) * sigmoid(2 * (deviations - BEYOND_CHANCE)))
