"""Hold the membership test under a cap: by releasing fewer columns, and then by secret noise.

The test's AUC for a mean of n rows is about Φ(√(load / 2n)). Each independent column adds 1 to the
load, and noise of ν times the mean's sampling variance divides it by 1 + ν.

Choosing columns adds to the load as well: a column that was chosen by a narrow margin is one in
which the rows happened to lean. So the choice is made on noisy means too, and is paid for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from centroshare_core.preprocessing.scaling import DECIMALS, or_one
from centroshare_core.source.membership import MembershipTest, columns_per_row
from centroshare_core.source.rounding import band
from centroshare_core.source.secret import Digests, secret_normals
from centroshare_core.utils.typing import Flags, Floats, Integers

# The AUC is an estimate, so the aim is this share of the way from a guess to the cap.
MARGIN = 0.88
# Noise up to a mean's own sampling error costs less than leaving columns out would.
SLIGHT_NOISE = 1.0
# The most of a group's load that the choice of columns may take.
CHOICE_SHARE = 0.5
# A column that leads those left out by this many standard errors owes nothing to chance.
SURE_LEAD = 3.0
# A release is judged by how often it would take a row for one of this many nearest groups, at a
# site whose rows lie this many times as far from the centroids. Rates this close count as equal.
RIVALS, SITE_SPREAD, SAME_RATE = 3, 2.0, 0.005
# In units of `scale`: a column in which no group varies is not infinitely telling.
LEAST_SPREAD = 0.1


def aim_of(max_auc: float) -> float:
    return 1.0 if max_auc == 1 else 0.5 + MARGIN * (max_auc - 0.5)


class Evidence(NamedTuple):
    """What the cap needs to know of the groups. Arrays are K×d, after any transform."""

    measured: Flags
    """The means that could be released, in columns that vary."""
    means: Floats
    spreads: Floats
    """The unit of noise: the group's standard deviation, or the usual group's if that is more."""
    scale: Floats
    rows: Floats
    """For each group, how many rows its means are worth."""
    tests: Sequence[MembershipTest]
    secrets: Sequence[int]
    keys: Digests


class Plan(NamedTuple):
    """What to release of each group."""

    released: Flags
    """K×d."""
    noise: Floats
    """ν."""
    choice: Floats
    """The load of the choice of columns."""
    tests: Sequence[MembershipTest]
    """Of the released columns."""


class Candidate(NamedTuple):
    """A choice of columns, with the noise that it would take and the names that it would cost."""

    columns: Integers
    noise: float
    error_rate: float
    choice: Floats


@dataclass(frozen=True)
class Cap:
    evidence: Evidence
    max_auc: float

    @property
    def aim(self) -> float:
        return aim_of(self.max_auc)

    def telling_apart(self) -> Plan:
        """The same columns for every group, as many as go with the least noise that will do."""
        measured, n_groups = self.evidence.measured, len(self.evidence.rows)
        whole = self._plan(measured, np.zeros(n_groups))
        if whole.noise.max() <= SLIGHT_NOISE:
            return whole
        if n_groups == 1:  # Then nothing is told apart, and noise may reach the rows' own spread.
            return self.leading(np.arange(measured.shape[1]), float(self.evidence.rows[0]))
        chooser = Chooser(self.evidence, self.aim, whole.noise)
        candidates = list(chooser.candidates())
        least = min(each.error_rate for each in candidates)
        good = (each for each in candidates if each.error_rate <= least + SAME_RATE)
        best = min(good, key=lambda each: (each.noise, -len(each.columns), each.error_rate))
        chosen = np.isin(np.arange(measured.shape[1]), best.columns)
        return self._plan(measured & chosen, best.choice)

    def leading(self, order: Integers, most_noise: float = SLIGHT_NOISE) -> Plan:
        """For each group, all the columns or else the first 1, 2, 4... of a public order."""
        evidence, places = self.evidence, order.argsort()

        def widest(measured: Flags, test: MembershipTest, rows: float) -> Flags:
            ranks = measured[order].cumsum()[places]
            for width in [len(order), *2 ** np.arange(len(order).bit_length())[::-1]]:
                chosen = measured & (ranks <= width)
                if test.of_columns(chosen).least_noise(rows, self.aim) <= most_noise:
                    break
            return np.asarray(chosen)

        released = list(map(widest, evidence.measured, evidence.tests, evidence.rows))
        return self._plan(np.array(released), np.zeros(len(released)))

    def _plan(self, released: Flags, choice: Floats) -> Plan:
        tests = list(map(MembershipTest.of_columns, self.evidence.tests, released))
        each = zip(tests, self.evidence.rows, choice, strict=True)
        noise = [test.least_noise(rows, self.aim, load) for test, rows, load in each]
        return Plan(released, np.array(noise), choice, tests)


@dataclass(frozen=True)
class Chooser:
    """Weighs sets of columns, taking them to be independent. The test then sets the real noise."""

    evidence: Evidence
    aim: float
    most_noise: Floats
    """What each group would need for all the columns."""

    @cached_property
    def columns(self) -> Integers:
        """By key, so that ties break alike in any order."""
        found = np.flatnonzero(self.evidence.measured.any(axis=0))
        return found[self.evidence.keys[found].argsort()]

    @cached_property
    def rows(self) -> Floats:
        return band(self.evidence.rows)

    @cached_property
    def budgets(self) -> Floats:
        return columns_per_row(self.aim) * self.rows

    @cached_property
    def points(self) -> Floats:
        """The means, in the groups' usual spreads, about their mean. 0 if not measured."""
        evidence, at = self.evidence, self.columns
        measured, scale = evidence.measured[:, at], evidence.scale[at]
        means, spreads = evidence.means[:, at], evidence.spreads[:, at]
        centre, spread = (np.mean(each, axis=0, where=measured) for each in (means, spreads))
        unit = or_one(np.maximum(spread, LEAST_SPREAD * scale))
        return np.where(measured, (means - centre) / unit, 0.0)

    @cached_property
    def rivals(self) -> Integers:
        from scipy.spatial.distance import cdist  # Slow to import, and seldom needed.

        distances = cdist(self.points, self.points)
        np.fill_diagonal(distances, np.inf)
        return np.asarray(distances.argsort(axis=1)[:, : min(RIVALS, len(distances) - 1)])

    def candidates(self) -> Iterator[Candidate]:
        """For ever noisier rankings, their first columns, as far as the choice is affordable."""
        widths = np.arange(1, len(self.columns) + 1)
        allowed = CHOICE_SHARE * self.budgets.min()
        while True:
            dimming = np.maximum(allowed / (CHOICE_SHARE * self.budgets), 1)
            order, chance = self._ranked(dimming - 1)
            choice = chance / dimming[:, None]
            spare = np.maximum(self.budgets[:, None] - choice, 1e-9)
            noise = (widths / spare - 1).clip(0, self.most_noise[:, None])
            rates = self._error_rates(order, (1 + noise) / self.rows[:, None], chance)
            # Noise beyond the rows' own spread would make a centroid no better than one row.
            is_useful = (noise <= self.rows[:, None]).all(axis=0) | (widths == 1)
            most = noise.max(axis=0).round(DECIMALS)
            ranked = self.columns[order]
            for at in np.flatnonzero((chance <= allowed) & is_useful).tolist():
                yield Candidate(ranked[: at + 1], most[at], rates[at], choice[:, at])
            if allowed >= len(widths):
                return
            allowed *= 2

    def _ranked(self, noise: Floats) -> tuple[Integers, Floats]:
        """The most telling columns first, and the load of choosing the first 1, 2, 3... of them."""
        evidence, errors = self.evidence, ((1 + noise) / self.rows)[:, None]
        draws = np.array(
            [
                secret_normals(secret, f"choice {level}", evidence.keys[self.columns])
                for secret, level in zip(evidence.secrets, noise.round(DECIMALS), strict=True)
            ]
        )
        points = self.points + draws * np.sqrt(noise / self.rows)[:, None]
        points -= (points / errors).sum(axis=0) / (1 / errors).sum()
        scores = np.sqrt((np.square(points) / errors).sum(axis=0)).round(DECIMALS)
        order = np.argsort(-scores, kind="stable")
        falling = scores[order]
        n_sure = np.searchsorted(-falling, -np.append(falling[1:], -np.inf) - SURE_LEAD)
        return order, _luckiest(np.arange(1, len(order) + 1) - n_sure, len(order) - n_sure)

    def _error_rates(self, order: Integers, errors: Floats, chance: Floats) -> Floats:
        """Of the nearest centroid in the first 1, 2, 3... columns, whose variances are `errors`."""
        points, widths = self.points[:, order], np.arange(1, len(order) + 1)
        rates = np.zeros(len(order))
        for rival in self.rivals.T:
            by_chance = np.outer(1 / self.rows + 1 / self.rows[rival], np.maximum(widths, chance))
            gaps = (np.square(points - points[rival]).cumsum(axis=1) - by_chance).clip(0)
            own, other = widths * errors, widths * errors[rival]
            margins = (gaps + other - own) / (2 * SITE_SPREAD * np.sqrt(gaps + own + other))
            rates += ndtr(-margins).mean(axis=0)
        return rates


def _luckiest(chosen: Integers, among: Integers) -> Floats:
    """The expected sum of the `chosen` largest squares `among` so many standard normal draws.

    However a rule chooses that many columns, the rows' lean in them is no more than this.
    """
    least = -ndtri((chosen / among.clip(1)).clip(1e-300) / 2)
    return np.asarray(chosen + among * least * np.exp(-(least**2) / 2) * np.sqrt(2 / np.pi))
