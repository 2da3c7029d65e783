"""Ũ: the memberships of a target's rows in the source's centroids."""

from typing import Any

from centroshare_core.arrays import Floats
from centroshare_core.assigners import ByRule
from centroshare_core.errors import InputError
from centroshare_core.intake import aligned, take_rows
from centroshare_core.kernels.rules import SHARE, SOFTMAX
from centroshare_core.kernels.sweep import Rule
from centroshare_core.knowledge import Knowledge
from centroshare_core.model import place
from centroshare_core.parameters import PARAMETERS, SCALING
from centroshare_core.space import Space, spread

DEFAULT_M = 2.0


def reference_rule(rule: str, softness: float) -> Rule:
    """The rule for Ũ, which enters TII-KT-CM squared. `softness` is m for FCM and β for MEC."""
    return Rule(SHARE if rule == "fcm" else SOFTMAX, softness, power=2)


def check_reference(rule: str | None, m: object, beta: object, beta_field: str) -> None:
    if rule == "mec" and m is not None:
        raise InputError("m", "belongs to the rule 'fcm'. Leave it out, or change the rule.")
    if rule != "mec" and beta is not None:
        raise InputError(beta_field, "belongs to the rule 'mec'. Leave it out, or set that rule.")


def source_memberships(
    knowledge: Knowledge,
    data: Any,
    *,
    rule: str = "fcm",
    m: float | None = None,
    beta: float | None = None,
    scaling: str = "auto",
) -> Floats:
    """Ũ (N×K). A row's answer depends on the knowledge alone, never on the other rows."""
    PARAMETERS["rule"].check("rule", rule)
    check_reference(rule, m, beta, "beta")
    rows = take_rows(data, knowledge)
    knowledge = aligned(knowledge, rows)
    space = Space.of_source(knowledge, SCALING.check("scaling", scaling))
    centres = space.project(knowledge.centroids)
    if rule == "fcm":
        softness = PARAMETERS["m"].check("m", DEFAULT_M if m is None else m)
    else:
        default = float((spread(centres) ** 2).mean()) or 1.0
        softness = PARAMETERS["rule_beta"].check("beta", default if beta is None else beta)
    assigner = ByRule(reference_rule(rule, float(softness)))
    placement, values_used, _ = place(space.project(rows.values), centres, assigner)
    placement.memberships[values_used == 0] = 0.0
    return placement.memberships
