"""The page's judgements, in plain words. None claims more than can be known without labels."""

from typing import Any, Literal, NamedTuple

# From the groups' means to the source's centres, in group radii.
CLOSE_GAP, FAR_GAP = 0.5, 1.0
# Cutting one cloud in two leaves 12% to 16% of its rows contested.
FEW_CONTESTED, MANY_CONTESTED = 0.05, 0.10
LOW_SILHOUETTE, HIGH_SILHOUETTE = 0.2, 0.35
LEAST_ROWS_A_GROUP = 3


class Verdict(NamedTuple):
    tone: Literal["good", "neutral", "caution"]
    headline: str
    detail: str


def knowledge_verdict(result: dict[str, Any], report: dict[str, Any]) -> Verdict:
    is_automatic = result["algorithm"] == "auto"
    if not result["sources"]:
        return Verdict("neutral", "No knowledge was given", "The groups come from your rows alone.")
    if not result["knowledge_used"] and is_automatic:
        return Verdict(
            "caution",
            "The knowledge did not help, and was set aside",
            "It does not fit your rows. The groups come from your rows alone, and do not take "
            "the source's names.",
        )
    if not result["knowledge_used"]:
        return Verdict(
            "neutral",
            "The knowledge was not used",
            f"The algorithm {result['algorithm']} found the groups from your rows alone.",
        )
    tone, headline, detail = _fit(report["source_gap"])
    if not is_automatic:
        detail += (
            f" The algorithm {result['algorithm']} uses the knowledge whether it fits or not; "
            "the default, auto, checks first."
        )
    if result["scores"].get("ari") is None:
        detail += " Only true labels could prove that it made the groups more accurate."
    else:
        detail += " To see what it gained, compare the scores below with a run without it."
    return Verdict(tone, headline, detail)


def _fit(gap: float | None) -> Verdict:
    if gap is None:
        return Verdict(
            "neutral",
            "The knowledge was used",
            "There are too few different rows to judge how well it fits.",
        )
    if gap < CLOSE_GAP:
        return Verdict(
            "good",
            "The knowledge was used, and fits your rows closely",
            "Your groups lie where the source's do.",
        )
    if gap < FAR_GAP:
        return Verdict(
            "neutral",
            "The knowledge was used, and fits your rows roughly",
            "Your groups overlap the source's, but have shifted.",
        )
    return Verdict(
        "caution",
        "The knowledge was used, but your rows lie far from it",
        "Your groups are well away from the source's, so check that their names still suit them.",
    )


def separation_verdict(result: dict[str, Any], report: dict[str, Any]) -> Verdict:
    silhouette, contested = result["scores"]["silhouette"], report["contested_share"]
    sizes = [cluster["size"] for cluster in result["clusters"] if cluster["size"]]
    if len(sizes) < 2:
        return Verdict("neutral", "One group", "There is nothing to separate.")
    if silhouette is None or contested is None or sum(sizes) < LEAST_ROWS_A_GROUP * len(sizes):
        return Verdict("neutral", "Too few rows to tell", "Some groups have hardly any rows.")
    if contested >= MANY_CONTESTED:
        return Verdict(
            "caution",
            "Weakly separated",
            "They run into each other, so the borders are partly arbitrary.",
        )
    if silhouette < LOW_SILHOUETTE:
        return Verdict(
            "caution", "Weakly separated", "Rows differ far more within groups than between them."
        )
    if silhouette >= HIGH_SILHOUETTE and contested <= FEW_CONTESTED:
        return Verdict("good", "Well separated", "There is clear space between them.")
    return Verdict("neutral", "Moderately separated", "They are distinct, but some touch.")
