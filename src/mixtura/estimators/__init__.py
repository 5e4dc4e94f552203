"""Thin shells that give the engine the interface of scikit-learn."""
