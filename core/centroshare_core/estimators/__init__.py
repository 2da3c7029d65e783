"""scikit-learn-style estimators. Each validates and chooses defaults; the maths lives outside."""
