"""Find the groups in data with k-means and Gaussian mixtures."""
