"""The mathematics of each model: its E-step, its M-step and its repairs."""
