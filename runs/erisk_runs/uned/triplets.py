"""Fine-tuning the network by triplet loss on cosine distance."""

import numpy as np

from erisk_runs.stage import Bools, Floats, Ints
from erisk_runs.uned.network import Network

BATCH = 128
LEARNING_RATE = 1e-3


def fine_tune(
    network: Network, vectors: Floats, positive: Bools, margin: float, steps: int, seed: int
) -> Network:
    import torch
    from torch.nn.functional import normalize

    weights = [torch.tensor(layer, requires_grad=True) for layer in network]
    optimiser = torch.optim.Adam(weights, LEARNING_RATE)
    for rows in np.split(triplets(positive, steps * BATCH, seed), steps, axis=1):
        encoded = Network(*weights).forward(torch.from_numpy(vectors[rows]))
        anchor, same, other = normalize(encoded, dim=-1)
        loss = torch.relu((anchor * (other - same)).sum(dim=1) + margin).mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    return Network(*(layer.detach().numpy() for layer in weights))


def triplets(positive: Bools, count: int, seed: int) -> Ints:
    """Rows of anchors, of writings of their class and of the other class, as 3 x count.

    Each writing is an anchor once in each pass over the data.
    """
    random = np.random.default_rng(seed)
    passes = [random.permutation(len(positive)) for _ in range(0, count, len(positive))]
    anchors = np.concatenate(passes)[:count]
    negatives, positives = (random.choice(np.flatnonzero(c), count) for c in (~positive, positive))
    same = np.where(positive[anchors], positives, negatives)
    other = np.where(positive[anchors], negatives, positives)
    return np.stack([anchors, same, other])
