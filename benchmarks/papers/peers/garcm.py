"""GARCM, reconstructed: a genetic search for the θ and w that give RCM its least DBI."""

import numpy as np

from benchmarks.papers.peers.fit import PeerFit
from centroshare import RCM
from centroshare_core.utils.typing import Floats

POPULATION = 8
GENERATIONS = 5
LOWEST, HIGHEST = np.array([1.0, 0.5]), np.array([2.0, 1.0])  # Of θ and w.
MUTATION = 0.1
RCM_ITERATIONS = 30


def garcm(target: Floats, start: Floats, seed: int) -> PeerFit:
    rng = np.random.default_rng(seed)

    def judge(genes: Floats) -> tuple[float, RCM]:
        theta, w = genes
        model = RCM(
            len(start), theta=theta, w=w, init=start, max_iter=RCM_ITERATIONS, scaling="none"
        ).fit(target)
        # Emptying a cluster must not pass for an improvement.
        sound = len(set(model.labels_)) == len(start) and model.scores_["dbi"] is not None
        return (model.scores_["dbi"] if sound else np.inf), model

    members = [judge(genes) for genes in rng.uniform(LOWEST, HIGHEST, (POPULATION, 2))]
    members.sort(key=lambda member: member[0])
    history = [members[0][0]]
    for _ in range(GENERATIONS):
        children = _breed(np.array([[model.theta, model.w] for _, model in members]), rng)
        members = sorted([members[0], *map(judge, children)], key=lambda member: member[0])
        history.append(members[0][0])
    return PeerFit(members[0][1].labels_, history)


def _breed(ranked: Floats, rng: np.random.Generator) -> Floats:
    """Blend the winners of two tournaments, then mutate. One place is left for the fittest."""
    count = len(ranked) - 1
    mothers, fathers = ranked[rng.integers(len(ranked), size=(2, 2, count)).min(axis=0)]
    blends = mothers + rng.random((count, 1)) * (fathers - mothers)
    return np.clip(
        blends + rng.normal(0, MUTATION * (HIGHEST - LOWEST), blends.shape), LOWEST, HIGHEST
    )
