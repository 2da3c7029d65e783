"""The estimator that users import for each algorithm."""

import centroshare
from centroshare_core.estimators.registry import ALGORITHMS

ESTIMATORS = {name: getattr(centroshare, cls.__name__) for name, cls in ALGORITHMS.items()}
