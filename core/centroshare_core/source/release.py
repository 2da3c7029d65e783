"""Knowledge before it is ordered and named, with what is known of it only at the source."""

from dataclasses import dataclass, field, replace
from typing import Self

from centroshare_core.knowledge import Knowledge
from centroshare_core.utils.typing import Floats, Integers


@dataclass
class Notes:
    """What the user is told."""

    everything: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)

    def add(self, note: str) -> None:
        self.everything.append(note)

    def withhold(self, note: str) -> None:
        """The knowledge holds less than was asked for."""
        self.everything.append(note)
        self.withheld.append(note)


@dataclass(frozen=True)
class Release:
    knowledge: Knowledge
    columns: Integers
    """Each feature's position in the records."""
    sizes: Integers
    influence: Floats
    """K×d: the furthest that one record moves each mean, after the transform."""
    shared: Floats
    """K×d: the value that a whole group has, or NaN."""

    def arranged(self, order: Integers, names: list[str]) -> Self:
        centroids = self.knowledge.centroids[order]
        return replace(
            self,
            knowledge=replace(self.knowledge, centroids=centroids, cluster_names=tuple(names)),
            sizes=self.sizes[order],
            influence=self.influence[order],
            shared=self.shared[order],
        )

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.knowledge.features or tuple(f"column {at + 1}" for at in self.columns)
