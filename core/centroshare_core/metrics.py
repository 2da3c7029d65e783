"""Quality scores, as Qian et al. define them. None needs N×N memory."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import comb, entr

from centroshare_core.assignment import NO_CLUSTER
from centroshare_core.kernels.runtime import map_blocks
from centroshare_core.moments import group_means
from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.solvers.matching import cheapest_pairs
from centroshare_core.utils.sampling import even_sample
from centroshare_core.utils.typing import Floats, Integers

SILHOUETTE_ROWS = 5000
# Few enough to stay in the processor's cache.
BLOCK_ROWS = 8192


def davies_bouldin(
    rows: Floats, centres: Floats, labels: Integers, squared_distances: Floats | None = None
) -> float | None:
    """Around the model's centres; lower is better. None without two separate, occupied clusters.

    Rows with no label do not count. `squared_distances` are from each row to its own centre, if
    they are known already.
    """
    if squared_distances is None:
        squared_distances = own_distances(rows, centres, labels)
    bins = labels - NO_CLUSTER  # The first is for the rows with no label.
    sizes = np.bincount(bins)[1:]
    occupied = np.flatnonzero(sizes)
    if len(occupied) < 2:
        return None
    scatter = np.bincount(bins, np.sqrt(squared_distances))[1:][occupied] / sizes[occupied]
    gaps = cdist(centres[occupied], centres[occupied])
    np.fill_diagonal(gaps, np.inf)
    if not gaps.all():
        return None
    return float(((scatter[:, None] + scatter) / gaps).max(axis=1).mean())


def own_distances(rows: Floats, centres: Floats, labels: Integers) -> Floats:
    """Each row's squared distance to the centre of its own cluster."""

    def measure(block: slice) -> Floats:
        offsets = rows[block] - centres.take(labels[block], axis=0)
        return np.asarray(np.einsum("ij,ij->i", offsets, offsets))

    return np.concatenate(map_blocks(measure, len(rows), rows.shape[1], most=BLOCK_ROWS))


def simplified_silhouette(rows: Floats, labels: Integers) -> float | None:
    """The mean of (b - a) / max(a, b), where a row is a from its group's mean and b from the next.

    The full silhouette would measure to every other row, where this one measures to the means.
    Near 1 the groups are far apart; near 0 they touch. It uses a sample of the labelled rows.
    """
    chosen = even_sample(np.flatnonzero(labels != NO_CLUSTER), SILHOUETTE_ROWS)
    rows, (_, groups) = rows[chosen], np.unique(labels[chosen], return_inverse=True)
    if groups.max(initial=0) < 1:
        return None
    distances, own = cdist(rows, group_means(rows, groups)), (np.arange(len(rows)), groups)
    inside = distances[own]
    distances[own] = np.inf
    outside = distances.min(axis=1)
    widths = (outside - inside) / or_one(np.maximum(inside, outside))
    # A group of one row would score 1 for nothing.
    return float(np.where(np.bincount(groups)[groups] > 1, widths, 0).mean())


def agreement(truth: Integers, labels: Integers) -> dict[str, float]:
    """NMI (geometric mean), Rand index, adjusted Rand index, and accuracy of the best pairing."""
    classes, clusters = (np.unique(each, return_inverse=True)[1] for each in (truth, labels))
    table = np.zeros((classes.max() + 1, clusters.max() + 1))
    np.add.at(table, (classes, clusters), 1)
    counts = table.sum(axis=1), table.sum(axis=0), table
    theirs, ours, joint = (entr(each / len(labels)).sum() for each in counts)
    their_pairs, our_pairs, shared = (comb(each, 2).sum() for each in counts)
    pairs, split = comb(len(labels), 2), their_pairs + our_pairs - 2 * shared
    by_chance = their_pairs + our_pairs - 2 * their_pairs * our_pairs / max(pairs, 1)
    information = max(theirs + ours - joint, 0) / or_one(np.sqrt(theirs * ours))
    return {
        "nmi": float(information) if split else 1.0,
        "ri": float(1 - split / pairs) if split else 1.0,
        "ari": float(1 - split / by_chance) if split else 1.0,
        "acc": float(table[cheapest_pairs(-table)].sum() / len(labels)),
    }
