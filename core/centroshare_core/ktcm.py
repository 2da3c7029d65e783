"""TI-KT-CM and TII-KT-CM (Qian et al., eqs 14-21) in one pass over the rows an iteration.

    J = Σ w (D + γ E) + β Σ u²,   w = η u² + (1 - η) ũ²,   E_c = |v_c - s_c|²

TI-KT-CM is η = 1.
"""

from dataclasses import dataclass

import numpy as np

from centroshare_core.arrays import Floats
from centroshare_core.iteration import Step
from centroshare_core.kernels.rules import SHARE
from centroshare_core.kernels.sweep import Rule, Sums, sweep

GAMMA_RANGE = (0.1, 10.0)


@dataclass(frozen=True)
class KnowledgeTransfer:
    source: Floats
    beta: float
    gamma: float
    eta: float

    def penalties(self, centres: Floats) -> Floats:
        """γ E for each cluster."""
        penalties: Floats = self.gamma * np.square(centres - self.source).sum(axis=1)
        return penalties

    def rule(self, centres: Floats) -> Rule:
        offsets = self.eta * self.penalties(centres) + self.beta
        return Rule(SHARE, 2, power=2, gain=self.eta, offsets=offsets)

    def step(self, rows: Floats, reference: Rule) -> Step:
        source, gamma, eta = self.source, self.gamma, self.eta
        # Ũ never changes, so its sums are taken once.
        fixed = sweep(rows, source, reference) if eta < 1 else None

        def step(centres: Floats) -> tuple[float, Floats]:
            sums = sweep(rows, centres, self.rule(centres))
            objective = sums.cost
            if fixed is not None:
                objective += (1 - eta) * self._reference_cost(fixed, centres)
                sums = sums._replace(
                    weights=eta * sums.weights + (1 - eta) * fixed.weights,
                    totals=eta * sums.totals + (1 - eta) * fixed.totals,
                )
            return objective, (sums.means(source) + gamma * source) / (1 + gamma)

        return step

    def _reference_cost(self, fixed: Sums, centres: Floats) -> float:
        """Σ ũ² (D + γ E), expanded around the source centres, where `fixed` was measured."""
        moves = centres - self.source
        pulls = fixed.totals - fixed.weights[:, None] * self.source
        moved = (fixed.weights * np.square(moves).sum(axis=1)).sum()
        return float(fixed.cost - 2 * (moves * pulls).sum() + (1 + self.gamma) * moved)


def suitable_gamma(rows: Floats, source: Floats) -> float:
    """The error of the target's own means over the source's, as a precision-weighted mean has it.

    It is never too weak to hold the centres apart: on wide data, squared memberships draw every
    mean towards the middle.
    """
    hard = sweep(rows, source, Rule())
    present = hard.weights > 0
    means = hard.means(source)[present]
    blurred = sweep(rows, source, Rule(SHARE, 2, power=2)).means(source)[present]
    sizes = hard.weights[present]
    displacement = (sizes * np.square(means - source[present]).sum(axis=1)).sum()
    noise = len(sizes) * (hard.cost - displacement) / max(len(rows) - len(sizes), 1)
    blur = (sizes * np.square(blurred - means).sum(axis=1)).sum()
    drift = displacement - noise
    weakest, strongest = GAMMA_RANGE
    if drift <= 0 or len(sizes) == len(rows):
        return strongest
    if (blurred_spread := blurred.var(axis=0).sum()) > 0:
        weakest = max(weakest, np.sqrt(means.var(axis=0).sum() / blurred_spread) - 1)
    return float(min(max((noise + blur) / drift, weakest), strongest))
