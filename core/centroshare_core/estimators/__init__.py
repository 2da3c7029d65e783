"""The algorithms, as scikit-learn estimators. Each module holds a whole method."""
