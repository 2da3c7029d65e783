"""Quality scores, as Qian et al. define them. None needs N×N memory."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn import metrics

from centroshare_core.arrays import Floats, Integers


def davies_bouldin(rows: Floats, centres: Floats, labels: Integers) -> float | None:
    """Around the model's centres; lower is better. None without two separate, occupied clusters."""
    occupied = np.unique(labels)
    if len(occupied) < 2:
        return None
    scatter = np.array(
        [np.linalg.norm(rows[labels == c] - centres[c], axis=1).mean() for c in occupied]
    )
    gaps = cdist(centres[occupied], centres[occupied])
    np.fill_diagonal(gaps, np.inf)
    if not gaps.all():
        return None
    return float(((scatter[:, None] + scatter) / gaps).max(axis=1).mean())


def agreement(truth: Integers, labels: Integers) -> dict[str, float]:
    """NMI (geometric mean), Rand index, adjusted Rand index, and accuracy of the best pairing."""
    table = metrics.cluster.contingency_matrix(truth, labels)
    nmi = metrics.normalized_mutual_info_score(truth, labels, average_method="geometric")
    return {
        "nmi": float(nmi),
        "ri": float(metrics.rand_score(truth, labels)),
        "ari": float(metrics.adjusted_rand_score(truth, labels)),
        "acc": float(table[linear_sum_assignment(table, maximize=True)].sum() / len(labels)),
    }
