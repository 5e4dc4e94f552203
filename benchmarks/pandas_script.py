"""What `mixtura fit` is timed against: python pandas_script.py MODEL K INPUT OUTPUT."""

import sys

import pandas as pd
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

if __name__ == "__main__":
    model, k, source, destination = sys.argv[1:]
    table = pd.read_csv(source)
    X = StandardScaler().fit_transform(table.select_dtypes("number"))
    Estimator = KMeans if model == "kmeans" else GaussianMixture
    table["cluster"] = Estimator(int(k), random_state=0).fit_predict(X)
    table.to_csv(destination, index=False)
