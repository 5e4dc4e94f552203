"""Judging fits: which k and which model, and how far to trust the clusters."""
