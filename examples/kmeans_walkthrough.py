"""k-means on three squares of points, step by step. Writes its pictures to the current folder."""

import numpy as np

import mixtura as mx

rng = np.random.default_rng(0)
X = np.vstack([rng.uniform(low, high, (50, 2)) for low, high in [(1, 5), (7, 12), (20, 25)]])

# The first three rows all lie in the first square. tol=0 runs until no label changes.
steps = list(mx.KMeans(3, init="first", tol=0).steps(X))
for step in steps:
    print(f"{step.iteration} {step.phase:<12} sum of squares {step.objective:9.1f}")
print("centres", steps[-1].means.round(1).tolist())
print("sizes", np.bincount(steps[-1].labels).tolist())

animation = mx.plot.steps(steps, names=["x", "y"], random_start=True)
animation.save("kmeans-steps.png")
animation.save("kmeans-steps.html")
