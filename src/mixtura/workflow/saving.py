"""The model file. docs/model-format.md describes it."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mixtura.analysis.outliers import Calibration
from mixtura.arrays import Array
from mixtura.models.covariance import structure_named
from mixtura.models.parameters import gaussians, space_of, table_of
from mixtura.tables import Preparation, atomic_path
from mixtura.tables.atomic import StrPath

from .model import Model

FORMAT, VERSION = "mixtura-model", 1


def save(model: Model, path: StrPath, *, inputs: Iterable[StrPath | None] = ()) -> None:
    """A path that leads to one of `inputs` is refused."""
    components = model.components
    covariances = components.covariances if model.structure.full else components.variances
    content = {
        "format": FORMAT,
        "version": VERSION,
        "model": model.kind,
        "names": model.names,
        "preparation": model.preparation.to_dict(),
        "covariance_type": model.structure.name,
        "weights": components.weights.tolist(),
        "means": components.means.tolist(),
        "covariances": covariances.tolist(),
        "probabilities": [it.tolist() for it in components.probabilities],
        "boundary_variance": model.boundary_variance,
        "calibration": {name: it.tolist() for name, it in model.calibration._asdict().items()},
    }
    if model.trusted is not None:
        content["trusted"] = model.trusted.tolist()
    lines = (f' "{key}": {json.dumps(it, ensure_ascii=False)}' for key, it in content.items())
    with atomic_path(path, inputs=inputs) as temporary:
        temporary.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def load(path: StrPath) -> Model:
    """Read a model that `Result.save` or `mixtura fit --save` wrote. It runs no code.

    Raises
    ------
    ValueError
        If the file is cut short, damaged, from a newer Mixtura, or not a model.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no model file {path}. Check the name and the folder.")
    data = file.read_bytes()
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        if FORMAT.encode() in data[:100]:
            raise ValueError(f"{path} is cut short or damaged. Save or copy it again.") from None
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a Mixtura model. `mixtura fit --save` writes one.")
    if isinstance(version := content.get("version"), int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than this Mixtura reads "
            f"({VERSION}). Upgrade Mixtura."
        )
    try:
        return _model_from(content)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}. Save the model again.") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{path} is damaged. {error}") from None


def _model_from(content: Mapping[str, Any]) -> Model:
    """Kernels check no bounds, so every shape is checked here."""
    _require(content["version"] == VERSION, "version")
    preparation, names = Preparation.from_dict(content["preparation"]), content["names"]
    _require(isinstance(names, list) and names and all(type(it) is str for it in names), "names")
    _require(0 < len(preparation.names) == len(set(preparation.names)), "preparation")
    structure = structure_named(content["covariance_type"])
    k, d = len(names), len(preparation.measurements)
    levels = [len(category.levels) for category in preparation.categories]
    _require(all(it.has_distinct_levels for it in preparation.categories), "levels")
    _require(len(content["probabilities"]) == len(levels), "probabilities")
    probabilities = [
        _shares(values, "probabilities", k, count)
        for values, count in zip(content["probabilities"], levels, strict=True)
    ]
    weights = _shares(content["weights"], "weights", k)
    _require(all(it.min() > 0 for it in probabilities), "probabilities")
    means = _array(content["means"], "means", k, d)
    covariances = _array(content["covariances"], "covariances", k, *[d] * (1 + structure.full))
    if structure.full:
        _require(np.allclose(covariances, covariances.mT), "covariances")
        _require((np.linalg.eigvalsh(covariances) > -1e-9).all(), "covariances")
    variances = np.diagonal(covariances, axis1=1, axis2=2) if structure.full else covariances
    _require((variances > 0).all(), "covariances")

    variance = content["boundary_variance"]
    _require(content["model"] == ("mixture" if variance is None else "kmeans"), "model")
    if variance is not None:
        _require(_array(variance, "boundary_variance") > 0 and not levels, "boundary_variance")
    count = len(content["calibration"]["scores"])
    scores, shares = (_array(content["calibration"][it], it, count) for it in Calibration._fields)
    _require(count and (np.diff(scores) > 0).all(), "scores")
    _require((np.diff(np.r_[1, shares, 0]) < 0).all(), "shares")
    table = table_of(weights, means, covariances, probabilities)
    components = gaussians(table, space_of(structure, d, levels))
    calibration = Calibration(scores, shares)
    trusted = _array(content["trusted"], "trusted", 2, d) if "trusted" in content else None
    return Model(preparation, structure, components, calibration, tuple(names), variance, trusted)


def _array(values: Any, key: str, *shape: int) -> Array:
    cells = np.array(values, dtype=object)
    _require(cells.shape == shape and all(type(it) in (int, float) for it in cells.flat), key)
    array: Array = cells.astype(np.float64)
    _require(np.isfinite(array).all(), key)
    return array


def _shares(values: Any, key: str, *shape: int) -> Array:
    array = _array(values, key, *shape)
    _require((array >= 0).all() and (abs(array.sum(axis=-1) - 1) < 1e-9).all(), key)
    return array


def _require(condition: object, key: str) -> None:
    if not condition:
        raise ValueError(f"The shape or values of {key!r} are impossible. Save the model again.")
