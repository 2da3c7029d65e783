"""The papers' equations as they are written: dense, slow, and with no product code.

x is the rows (N×d), v the centres (C×d), s the source's centres (K×d), u the memberships (N×C).
Each algorithm makes exactly `steps` updates of the centres.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np


class Fit(NamedTuple):
    centres: np.ndarray
    memberships: np.ndarray
    labels: np.ndarray
    objective: float


def squared_distances(x, v):
    return ((x[:, None, :] - v[None, :, :]) ** 2).sum(axis=2)


def weighted_means(weights, x):
    return weights.T @ x / weights.sum(axis=0)[:, None]


def share(a, m):
    """Qian et al. eq. 3. In the limit of costs of 0, those costs split the row."""
    with np.errstate(all="ignore"):
        u = 1 / ((a[:, :, None] / a[:, None, :]) ** (1 / (m - 1))).sum(axis=2)
    for i in np.flatnonzero((a == 0).any(axis=1)):
        u[i] = (a[i] == 0) / (a[i] == 0).sum()
    return u


def softmax(d, beta):
    """Qian et al. eq. 6, with the minus sign that it lacks."""
    with np.errstate(over="ignore"):
        return 1 / np.exp((d[:, :, None] - d[:, None, :]) / beta).sum(axis=2)


def quadratic_memberships(d, tau):
    """Qian et al. eq. 9 and the two steps after it."""
    u = np.zeros_like(d)
    for i, row in enumerate(d):
        order = np.argsort(row)
        near = row[order]
        size = 1
        while size < len(row) and (near[: size + 1] - near[size]).sum() / tau + 1 > 0:
            size += 1
        u[i, order[:size]] = (near[:size].sum() / tau + 1) / size - near[:size] / tau
    return u


def _alternate(x, v, steps, rule, power, regulariser=lambda u: 0):
    for _ in range(steps):
        v = weighted_means(rule(squared_distances(x, v)) ** power, x)
    d = squared_distances(x, v)
    u = rule(d)
    return Fit(v, u, u.argmax(axis=1), (u**power * d).sum() + regulariser(u))


def fcm(x, v, steps, m):
    return _alternate(x, v, steps, lambda d: share(d, m), m)


def mec(x, v, steps, beta):
    def entropy(u):
        return beta * (u[u > 0] * np.log(u[u > 0])).sum()

    return _alternate(x, v, steps, lambda d: softmax(d, beta), 1, entropy)


def fc_qr(x, v, steps, tau):
    return _alternate(
        x, v, steps, lambda d: quadratic_memberships(d, tau), 1, lambda u: tau / 2 * (u**2).sum()
    )


def qwgsd_fc(x, v, steps, beta):
    return _alternate(x, v, steps, lambda d: share(d + beta, 2), 2, lambda u: beta * (u**2).sum())


def source_memberships(x, s, rule="fcm", m=2.0, beta=None):
    d = squared_distances(x, s)
    return share(d, m) if rule == "fcm" else softmax(d, beta)


def _transfer_costs(x, v, s, gamma):
    return squared_distances(x, v) + gamma * ((v - s) ** 2).sum(axis=1)


def ti_kt_cm(x, s, steps, beta, gamma):
    """Qian et al. eqs 14, 18 and 19, started from the source's centres."""
    v = s
    for _ in range(steps):
        w = share(_transfer_costs(x, v, s, gamma) + beta, 2) ** 2
        total = w.sum(axis=0)[:, None]
        v = (w.T @ x + gamma * total * s) / ((1 + gamma) * total)
    costs = _transfer_costs(x, v, s, gamma)
    u = share(costs + beta, 2)
    return Fit(v, u, u.argmax(axis=1), (u**2 * costs).sum() + beta * (u**2).sum())


def tii_kt_cm(x, s, steps, beta, gamma, eta, rule="fcm", m=2.0, rule_beta=None):
    """Qian et al. eqs 17, 20 and 21. Labels come from the costs: at η = 0 every u is 1/C."""
    past = source_memberships(x, s, rule, m, rule_beta)

    def state(v):
        costs = _transfer_costs(x, v, s, gamma)
        u = share(eta * costs + beta, 2)
        return costs, u, eta * u**2 + (1 - eta) * past**2

    v = s
    for _ in range(steps):
        *_, w = state(v)
        total = w.sum(axis=0)[:, None]
        v = (w.T @ x + gamma * total * s) / ((1 + gamma) * total)
    costs, u, w = state(v)
    return Fit(v, u, costs.argmin(axis=1), (w * costs).sum() + beta * (u**2).sum())


def neighbour_matrix(x, n_neighbors):
    """P (N×N): the DE-TRC paper's eq. 3, with rows scaled to sum to 1."""
    relation = np.zeros((len(x), len(x)))
    for i, row in enumerate(x):
        d = ((x - row) ** 2).sum(axis=1)
        d[i] = -1  # A row is its own neighbour, even among duplicates.
        relation[i, np.argsort(d)[:n_neighbors]] = 1
    return relation / n_neighbors


def rough_memberships(p, d):
    """Labels by the DE-TRC paper's eq. 12, and μ by its eq. 1."""
    labels = (p.T @ d).argmin(axis=1)
    return labels, p @ np.eye(d.shape[1])[labels]


def de_trc_fitness(x, p, v, s, lam, m):
    """The DE-TRC paper's eq. 9 for one set of centres, in O(C N²). `p` is `neighbour_matrix`."""
    d, e = squared_distances(x, v), squared_distances(v, s)
    _, mu = rough_memberships(p, d)
    return (1 - lam) * (mu * d).sum() + lam * (share(e, m) ** m * e).sum()


def rmcm2(x, v, steps, n_neighbors):
    p = neighbour_matrix(x, n_neighbors)
    for _ in range(steps):
        v = weighted_means(rough_memberships(p, squared_distances(x, v))[1], x)
    d = squared_distances(x, v)
    labels, mu = rough_memberships(p, d)
    return Fit(v, mu, labels, (mu * d).sum())


def trc(x, v, s, steps, n_neighbors, lam, m):
    """The DE-TRC paper's eqs 9-12."""
    p = neighbour_matrix(x, n_neighbors)
    for _ in range(steps):
        _, mu = rough_memberships(p, squared_distances(x, v))
        r = share(squared_distances(v, s), m) ** m
        total = (1 - lam) * mu.sum(axis=0) + lam * r.sum(axis=1)
        v = ((1 - lam) * mu.T @ x + lam * r @ s) / total[:, None]
    labels, mu = rough_memberships(p, squared_distances(x, v))
    return Fit(v, mu, labels, de_trc_fitness(x, p, v, s, lam, m))


def approximations(x, labels, count, n_neighbors):
    """Lower, upper and boundary flags (N×C), from the set of labels around each row."""
    around = [set(labels[row > 0]) for row in neighbour_matrix(x, n_neighbors)]
    lower = np.array([[seen == {c} for c in range(count)] for seen in around])
    upper = np.array([[c in seen for c in range(count)] for seen in around])
    return lower, upper, upper & ~lower


def pcm(x, v, steps, m):
    """`v` is where FCM ended."""
    d = squared_distances(x, v)
    h = (share(d, m) ** m * d).sum(axis=0) / (share(d, m) ** m).sum(axis=0)

    def typicalities(d):
        with np.errstate(over="ignore"):
            return 1 / (1 + (d / h) ** (1 / (m - 1)))

    fit = _alternate(x, v, steps, typicalities, m, lambda t: (h * (1 - t) ** m).sum())
    return fit._replace(labels=(squared_distances(x, fit.centres) / h).argmin(axis=1))


def rcm_sets(x, v, theta):
    """Lower and boundary flags (N×C)."""
    distances = np.sqrt(squared_distances(x, v))
    upper = distances <= theta * distances.min(axis=1, keepdims=True)
    lower = upper & (upper.sum(axis=1, keepdims=True) == 1)
    return lower, upper & ~lower


def rcm(x, v, steps, theta, w):
    v = v.copy()
    for _ in range(steps):
        lower, boundary = rcm_sets(x, v, theta)
        for c in range(len(v)):
            sure, unsure = x[lower[:, c]], x[boundary[:, c]]
            if len(sure) and len(unsure):
                v[c] = w * sure.mean(axis=0) + (1 - w) * unsure.mean(axis=0)
            elif len(sure) or len(unsure):
                v[c] = (sure if len(sure) else unsure).mean(axis=0)
    d = squared_distances(x, v)
    lower, boundary = rcm_sets(x, v, theta)
    u = (lower | boundary) / (lower | boundary).sum(axis=1, keepdims=True)
    return Fit(v, u, d.argmin(axis=1), w * d[lower].sum() + (1 - w) * d[boundary].sum())


def e_tfcm(x, v, s, steps, lam, m):
    for _ in range(steps):
        w, r = share(squared_distances(x, v), m) ** m, share(squared_distances(v, s), m) ** m
        v = (w.T @ x + lam * r @ s) / (w.sum(axis=0) + lam * r.sum(axis=1))[:, None]
    d, e = squared_distances(x, v), squared_distances(v, s)
    u = share(d, m)
    return Fit(v, u, u.argmax(axis=1), (u**m * d).sum() + lam * (share(e, m) ** m * e).sum())


def nmi(truth, labels):
    """Qian et al. eq. 25."""
    n = len(truth)
    shared = 0.0
    for a in set(truth):
        for b in set(labels):
            if both := np.sum((truth == a) & (labels == b)):
                shared += both * np.log(n * both / (np.sum(truth == a) * np.sum(labels == b)))
    sizes = [np.unique(side, return_counts=True)[1] for side in (truth, labels)]
    return shared / np.sqrt(np.prod([(size * np.log(size / n)).sum() for size in sizes]))


def _pairs_together(labels):
    return (labels[:, None] == labels)[np.triu_indices(len(labels), 1)]


def rand_index(truth, labels):
    """Qian et al. eq. 26."""
    return np.mean(_pairs_together(truth) == _pairs_together(labels))


def adjusted_rand_index(truth, labels):
    a, b = _pairs_together(truth), _pairs_together(labels)
    chance = a.sum() * b.sum() / len(a)
    return ((a & b).sum() - chance) / ((a.sum() + b.sum()) / 2 - chance)


def accuracy(truth, labels):
    """The best of every one-to-one renaming of the clusters."""
    renamings = permutations(range(max(truth.max(), labels.max()) + 1))
    return max(np.mean(np.array(names)[labels] == truth) for names in renamings)


def davies_bouldin(x, v, labels):
    """Qian et al. eq. 27."""
    clusters = range(len(v))
    delta = [np.mean([np.linalg.norm(row - v[k]) for row in x[labels == k]]) for k in clusters]
    return np.mean(
        [
            max((delta[k] + delta[j]) / np.linalg.norm(v[k] - v[j]) for j in clusters if j != k)
            for k in clusters
        ]
    )
