"""Hierarchical Bayesian fits, of choices alone or jointly with trial-wise signals."""
