"""The EM loop, and everything that steers it: starts, stopping, acceleration and search."""
