"""How tables name the metrics, in the organisers' order."""

DECISIONS = {
    "precision": "P",
    "recall": "R",
    "f1": "F1",
    "erde5": "ERDE5",
    "erde50": "ERDE50",
    "latency": "latency",
    "speed": "speed",
    "latency_f1": "latency-F1",
}
RANKINGS = {"p10": "P@10", "ndcg10": "NDCG@10", "ndcg100": "NDCG@100"}
