"""The official eRisk metrics.

Users lie along the last axis, so one call scores many thresholds or resamples at once.
"""

import numpy as np

from erisk_runs.core.runs import Goal
from erisk_runs.support.arrays import Bools, Floats, Ints

UNSERVED = -1  # as a delay: the user is in the truth, but was never answered for
PENALTY_RATE = 0.0078


def penalty(delay: Floats | Ints) -> Floats:
    return np.tanh(PENALTY_RATE * (delay - 1) / 2)  # = 2 / (1 + e^(-p (k - 1))) - 1


def decision_metrics(delays: Ints, positive: Bools, offset: int = 0) -> dict[str, Floats]:
    """`offset` is added to every delay. Latency and speed are NaN without a true positive."""
    delays, positive = np.broadcast_arrays(delays, positive)
    alerted = delays > 0
    hit = alerted & positive
    hits, alerts, positives = hit.sum(-1), alerted.sum(-1), positive.sum(-1)
    middle = _middle(delays, hit) + offset
    f1 = _ratio(2 * hits, alerts + positives)
    speed = 1 - penalty(middle).mean(-1)
    return {
        "precision": _ratio(hits, alerts),
        "recall": _ratio(hits, positives),
        "f1": f1,
        "erde5": erde(delays, positive, 5 - offset),
        "erde50": erde(delays, positive, 50 - offset),
        "latency": middle.mean(-1),
        "speed": speed,
        "latency_f1": f1 * np.nan_to_num(speed),
    }


def merit(goal: Goal, metrics: dict[str, Floats]) -> Floats:
    """What tuning raises. F0.5 stands for precision, which a single alert would max out."""
    if goal == "f05":
        precision, recall = metrics["precision"], metrics["recall"]
        return _ratio(1.25 * precision * recall, 0.25 * precision + recall)
    return -metrics[goal] if goal.startswith("erde") else metrics[goal]


def erde(delays: Ints, positive: Bools, deadline: int) -> Floats:
    lateness = (1 + np.tanh((delays - deadline) / 2)) / 2  # the logistic curve, without overflow
    alert_cost = np.where(positive, lateness, positive.mean(-1, keepdims=True))
    served = delays != UNSERVED
    cost = np.where(delays > 0, alert_cost, positive & served)
    return _ratio(cost.sum(-1), served.sum(-1))


def ranking_metrics(scores: Floats, positive: Bools) -> dict[str, Floats]:
    """Users must come in nick order, which breaks ties. A score of -inf is left unranked."""
    scores, positive = np.broadcast_arrays(scores, positive)
    order = np.argsort(-scores, axis=-1, kind="stable")
    ranked = np.take_along_axis(positive & (scores > -np.inf), order, axis=-1)
    ideal = np.arange(scores.shape[-1]) < positive.sum(-1, keepdims=True)
    return {
        "p10": ranked[..., :10].sum(-1) / 10,
        "ndcg10": _ratio(_dcg(ranked, 10), _dcg(ideal, 10)),
        "ndcg100": _ratio(_dcg(ranked, 100), _dcg(ideal, 100)),
    }


def plain(metrics: dict[str, Floats]) -> dict[str, float | None]:
    """One set of metrics as JSON holds it."""
    return {name: None if np.isnan(value) else float(value) for name, value in metrics.items()}


def _dcg(relevant: Bools, depth: int) -> Floats:
    """The organisers discount ranks by 1, 1, 1/log2(3), ..., unlike scikit-learn and trec_eval."""
    top = relevant[..., :depth]
    ranks = np.arange(1, top.shape[-1] + 1)
    return np.asarray((top / np.log2(np.maximum(ranks, 2))).sum(-1))


def _middle(delays: Ints, hit: Bools) -> Floats:
    """The two middle delays among the hits, whose mean is the median."""
    ordered = np.sort(np.where(hit, delays, np.nan), axis=-1)
    count = hit.sum(-1, keepdims=True)
    places = np.concatenate([(count - 1) // 2, count // 2], axis=-1)
    return np.take_along_axis(ordered, places, axis=-1)


def _ratio(part: Floats | Ints, whole: Floats | Ints) -> Floats:
    return np.asarray(part / np.where(whole == 0, 1, whole))
