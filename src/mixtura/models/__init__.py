"""The maths of each model, as pure functions over immutable parameters."""
