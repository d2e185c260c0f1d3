"""The self-tuning models, and comparing estimators on the same folds."""
