"""Steps that join graphs to scikit-learn's estimators, and the walk through wrapped ones."""
