"""The rows that the benchmark clusters: seeded synthetic tables and real data sets."""

import gzip
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CACHE = Path.home() / ".cache" / "mixtura-benchmarks"
SHARED = Path(__file__).parents[2] / "shared" / "data"
FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
WORDNET = Path("/usr/share/wordnet/data.noun")
ENCODER = "Xenova/all-MiniLM-L6-v2"
SENTENCES = 30_000

# The typical distance between two centres, in standard deviations along the line between them.
SEPARATION = {"separated": 24.0, "overlapping": 4.0, "structureless": 0.0}


@dataclass(frozen=True)
class Shape:
    """A data set, and the number of clusters to look for in it."""

    source: str
    rows: int
    columns: int
    k: int
    dtype: str = "float64"

    def __str__(self) -> str:
        rows = f"{self.rows:,}"
        for unit, suffix in ((1_000, "k"), (1_000_000, "M")):
            if self.rows % unit == 0:
                rows = f"{self.rows // unit}{suffix}"
        return f"{self.source} {rows} x {self.columns} k={self.k} {self.dtype}"


@lru_cache(maxsize=1)
def load(shape: Shape) -> Array:
    """The rows of `shape`. Raises OSError or ImportError if a real data set is not installed."""
    rows = REAL[shape.source]() if shape.source in REAL else blobs(shape)
    return np.ascontiguousarray(rows[: shape.rows], dtype=shape.dtype)


def start(shape: Shape) -> Array:
    """k different rows, drawn at random: the start that every contestant is given."""
    X, rng = load(shape), np.random.default_rng(1)
    drawn = X[rng.choice(len(X), min(len(X), 4 * shape.k), replace=False)]
    return rng.permutation(np.unique(drawn, axis=0))[: shape.k]


def reference(name: str, compute: Callable[[], Any]) -> Any:
    """A slow result of scikit-learn's, which is computed once for each of its versions."""
    path = CACHE / f"scikit-learn {version('scikit-learn')}" / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(compute()))
        partial.replace(path)
    return json.loads(path.read_text())


def blobs(shape: Shape) -> Array:
    """k unit Gaussians of equal weight, in random order."""
    rng = np.random.default_rng(0)
    spread = SEPARATION[shape.source] / np.sqrt(2 * shape.columns)
    # In few columns, many clusters need more room to stay as far from their neighbours.
    spread *= shape.k ** (1 / shape.columns) / 2 ** (1 / shape.columns)
    centres = rng.normal(0, spread, (shape.k, shape.columns)).astype(np.float32)
    X: Array = rng.standard_normal((shape.rows, shape.columns), dtype=np.dtype(shape.dtype))
    X += centres[rng.integers(shape.k, size=shape.rows)]
    return X


def fashion() -> Array:
    """Zalando's Fashion-MNIST training images, from Debian's dataset-fashion-mnist."""
    return np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8, offset=16).reshape(
        -1, 784
    )


def photograph() -> Array:
    """The pixels of scikit-learn's china.jpg, by danielbuechele (CC BY 2.0)."""
    from sklearn.datasets import load_sample_image

    return np.asarray(load_sample_image("china.jpg")).reshape(-1, 3)


def digits() -> Array:
    """scikit-learn's copy of the handwritten digits of Alpaydin and Kaynak."""
    from sklearn.datasets import load_digits

    return np.asarray(load_digits().data)


def embeddings() -> Array:
    """MiniLM embeddings of Princeton WordNet's noun definitions, from Debian's wordnet-base."""
    path = CACHE / f"wordnet-minilm-{SENTENCES}.npy"
    if not path.exists():
        lines = WORDNET.read_text().splitlines()
        texts = sorted({line.split("|")[1].split(";")[0].strip() for line in lines if "|" in line})
        chosen = np.random.default_rng(0).choice(len(texts), SENTENCES, replace=False)
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.npy")
        np.save(partial, encode([texts[i] for i in chosen]))
        partial.replace(path)
    return np.asarray(np.load(path))


def encode(texts: list[str]) -> Array:
    """Mean-pooled embeddings of unit length. Texts of one length run together, unpadded."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json")).compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"), options)

    tokens = [tokenizer.encode(text, padding=None).ids for text in texts]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, 1 + len(rows) // 32):
            ids = np.array([tokens[row] for row in batch])
            feed = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            vectors[batch] = model.run(None, feed)[0].mean(axis=1)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


REAL = {"fashion": fashion, "photograph": photograph, "digits": digits, "embeddings": embeddings}
