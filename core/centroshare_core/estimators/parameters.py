"""The algorithms' parameters: their meaning and allowed values, declared once."""

from centroshare_core.utils.validation import Choice, Number

Value = float | int | str


PARAMETERS: dict[str, Number | Choice] = {
    "beta": Number("Softens memberships; a squared distance in scaled units.", 0),
    "gamma": Number("How strongly each centre is pulled to its source centre.", 0),
    "eta": Number("Weight of the target's own memberships against the source's, Ũ.", 0, 1),
    "rule": Choice("The membership rule for Ũ.", ("fcm", "mec")),
    "rule_beta": Number("β of the MEC rule for Ũ.", 0, above_lowest=True),
    "tau": Number("Softens memberships; a squared distance in scaled units.", 0, above_lowest=True),
    "m": Number("The fuzzifier: near 1 is crisp, larger is softer.", 1, 100, above_lowest=True),
    "lam": Number("λ, the weight of the source against the rows; at most 1 in (DE-)TRC.", 0),
    "theta": Number("A row may belong to each centre within θ times its nearest distance.", 1),
    "w": Number("Weight of a cluster's certain rows against its boundary rows.", 0, 1),
    "n_neighbors": Number("Size of a row's neighbourhood, itself included.", 1, 1000, whole=True),
    "population": Number("Candidate solutions in each generation.", 4, 1000, whole=True),
    "generations": Number("The most generations to evolve.", 1, 100_000, whole=True),
    "f": Number("F, the size of a mutation.", 0, 2, above_lowest=True),
    "cr": Number("CR, the chance that a gene comes from the mutant.", 0, 1),
    "max_iter": Number("The most updates of the centres.", 0, 1_000_000, whole=True),
    "tol": Number("Relative change at which to stop; 0 runs every iteration.", 0),
}

SCALING = Choice("Whether distances are measured in units of spread.", ("auto", "none"))
