"""Fitting many estimators on the same folds, and choosing among them."""
