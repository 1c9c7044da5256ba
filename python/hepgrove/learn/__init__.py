"""Learners, training weights and folds."""
