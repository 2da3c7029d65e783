"""Two-dimensional scenarios, drawn afresh from seeds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.papers.scenarios.scenario import UNSCORED, Draw, Scenario
from centroshare_core.utils.typing import Floats, Integers

QIAN_DRAWS = 20
ROUGH_DRAWS = 10

# Qian et al., section 4.2.
SOURCE_MEANS = np.array([[3, 4], [10, 15], [9, 30], [20, 5]], dtype=float)
TARGET_MEANS = np.array([[3.5, 4], [11, 13], [9.5, 29], [22, 4.5]])
VARIANCES = np.array([[10, 10], [25, 7], [30, 20], [13, 13]], dtype=float)
OUTLIER_DISTANCES = (30, 40)

# Ours: the copy of the DE-TRC paper that we worked from lacks its table of parameters.
ROUGH_MEANS = np.array([[4, 4], [12, 4], [8, 11], [16, 11]], dtype=float)
ROUGH_DEVIATION = 1.2
BOX_HALF_WIDTH = 3.0

Maker = Callable[[np.random.Generator], Draw]


def qian_synthetic() -> list[Scenario]:
    makers: dict[str, tuple[str, Maker]] = {
        "I": ("Scarce. The paper's four Gaussians.", lambda rng: _qian(rng, 20)),
        "II": ("The same Gaussians, with ample rows.", lambda rng: _qian(rng, 130)),
        "III": (
            "II with 35 outliers. The paper places them by hand; ours lie {} to {} from the "
            "middle, and are not scored.".format(*OUTLIER_DISTANCES),
            lambda rng: _with_outliers(_qian(rng, 130), 35, rng),
        ),
        "IV": ("II with Gaussian noise of deviation 2.5.", lambda rng: _qian(rng, 130, noise=2.5)),
    }
    return _scenarios(makers, QIAN_DRAWS)


def rough_synthetic() -> list[Scenario]:
    makers: dict[str, tuple[str, Maker]] = {
        "T1": (f"Scarce. Three uniform squares of side {2 * BOX_HALF_WIDTH:g}.", _boxes),
        "T2": ("Scarce. Four Gaussians.", lambda rng: _rough(rng, [8] * 4)),
        "T3": ("Additive noise of deviation 2.", lambda rng: _rough(rng, [40] * 4, added=2)),
        "T4": ("Multiplicative noise of 20%.", lambda rng: _rough(rng, [40] * 4, relative=0.2)),
        "T5": ("Unbalanced: 150, 20 and 10 rows.", lambda rng: _rough(rng, [150, 20, 10])),
        "T6": ("One cluster fewer than the source.", lambda rng: _rough(rng, [15] * 3, missing=1)),
    }
    return _scenarios(makers, ROUGH_DRAWS)


def _scenarios(makers: dict[str, tuple[str, Maker]], count: int) -> list[Scenario]:
    return [
        Scenario(name, text, [make(np.random.default_rng(n)) for n in range(count)], synthetic=True)
        for name, (text, make) in makers.items()
    ]


def _gaussians(
    rng: np.random.Generator, means: Floats, deviations: Floats | float, sizes: Sequence[int]
) -> tuple[Floats, Integers]:
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(means[labels], np.broadcast_to(deviations, means.shape)[labels]), labels


def _qian(rng: np.random.Generator, size: int, noise: float = 0.0) -> Draw:
    source = _gaussians(rng, SOURCE_MEANS, np.sqrt(VARIANCES), [250] * 4)
    variances = VARIANCES + noise**2
    target, truth = _gaussians(rng, TARGET_MEANS, np.sqrt(variances), [size] * 4)
    surprise = np.square(target[:, None] - TARGET_MEANS) / variances + np.log(variances)
    return Draw(*source, target, truth, bayes=surprise.sum(axis=2).argmin(axis=1))


def _with_outliers(draw: Draw, count: int, rng: np.random.Generator) -> Draw:
    angles = rng.uniform(0, 2 * np.pi, count)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    outliers = TARGET_MEANS.mean(axis=0) + rng.uniform(*OUTLIER_DISTANCES, (count, 1)) * directions
    unscored = np.full(count, UNSCORED)
    return replace(
        draw,
        target=np.vstack([draw.target, outliers]),
        truth=np.append(draw.truth, unscored),
        bayes=np.append(draw.bayes, unscored),
    )


def _boxes(rng: np.random.Generator) -> Draw:
    def side(size: int) -> tuple[Floats, Integers]:
        labels = np.repeat(np.arange(3), size)
        middles = ROUGH_MEANS[labels]
        return rng.uniform(middles - BOX_HALF_WIDTH, middles + BOX_HALF_WIDTH), labels

    return Draw(*side(100), *side(8))


def _rough(
    rng: np.random.Generator,
    sizes: list[int],
    added: float = 0.0,
    relative: float = 0.0,
    missing: int = 0,
) -> Draw:
    source = _gaussians(rng, ROUGH_MEANS, ROUGH_DEVIATION, [100] * (len(sizes) + missing))
    target, truth = _gaussians(rng, ROUGH_MEANS, ROUGH_DEVIATION, sizes)
    return Draw(*source, rng.normal(target * rng.normal(1, relative, target.shape), added), truth)
