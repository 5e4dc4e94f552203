"""What `cluster` returns."""

import math
import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.analysis.profiles import Profile
from mixtura.analysis.selection import Selection
from mixtura.analysis.stability import stability
from mixtura.arrays import Array
from mixtura.tables import ColumnRole
from mixtura.tables.atomic import StrPath

from . import summary
from .describing import Outlier, describe_outliers
from .fitting import Fitted
from .model import Labelled
from .options import Options

if TYPE_CHECKING:
    from mixtura.plot import Clustering


@dataclass(frozen=True, eq=False, repr=False)
class Result(Labelled):
    """A table's clusters, and why they are what they are.

    Attributes
    ----------
    k, labels, sizes, confidence, outlier_p
        As in `Labelled`, whose `to_polars` and `write` give the labelled table.
    profiles : tuple of Profile
        What each cluster is like.
    roles : tuple of ColumnRole
        What was done with each column, and why.
    set_aside : array of int
        The positions of the gross outliers, which have a label but had no say in the fit.
    notes, warnings : tuple of str
        What was decided along the way, and what casts doubt on the result.
    """

    profiles: tuple[Profile, ...]
    roles: tuple[ColumnRole, ...]
    set_aside: Array
    notes: tuple[str, ...]
    options: Options
    fitted: Fitted

    def __repr__(self) -> str:
        lines = (f"  {it.cluster}: {it.size:,} rows, {it.name}" for it in self.profiles)
        return "\n".join([summary.headline(self), *lines])

    def _repr_html_(self) -> str:
        return summary.notebook_html(self)

    @property
    def columns(self) -> tuple[str, ...]:
        """Those fitted."""
        return self.model.columns

    @property
    def selection(self) -> Selection | None:
        """The candidates that were compared. None for k-means at a given k."""
        return self.fitted.selection

    @cached_property
    def outliers(self) -> tuple[Outlier, ...]:
        """Up to 20 rows that chance does not explain, the most unusual first."""
        return describe_outliers(self)

    @property
    def command(self) -> str:
        """The shell command that gives this result. A table without a file is called FILE."""
        return self.options.command(self.table.origin if self.table.path else "FILE")

    def predict(self, data: Any, *, force: bool = False, **reading: Any) -> Array:
        """The clusters of another table's rows. `model.label` also says how sure they are.

        A file of the fitted one's type is read as that was, unless `reading` says otherwise.
        """
        fitted = self.table.path
        if (
            fitted
            and isinstance(data, str | os.PathLike)
            and Path(data).suffix == Path(fitted).suffix
        ):
            reading = {**self.options.reading, **reading}
        return self.model.predict(data, force=force, **reading)

    def save(self, path: StrPath) -> None:
        """Write the model as one JSON file, for `mixtura.load` and `mixtura predict`."""
        self.model.save(path)

    def report(self, path: StrPath) -> None:
        """Write one HTML file that explains the clusters. It works offline and prints."""
        from mixtura.report import write

        write(self, path)

    def stability(self, rounds: int = 20) -> Array:
        """(k,) How well each cluster returns in bootstrap fits: above 0.85 is stable."""
        data, *_, plan, fit = self.fitted
        return stability(data.source(), plan, fit, rounds, np.random.default_rng(self.options.seed))

    def to_clustering(self) -> "Clustering":
        """The measurements and their clusters, for `mixtura.plot`; a sample, if streamed."""
        from mixtura.plot import Clustering

        columns, components = self.model.preparation.measurements, self.model.components
        if not columns:
            raise ValueError("Only categories were fitted, so there are no measurements to draw.")
        shapes = components.covariances if self.model.structure.full else components.variances
        is_mixture = self.model.kind == "mixture"
        return Clustering(
            rows=self.fitted.data.rows[:, : len(columns)],
            labels=self.fitted.assignment.labels,
            centres=components.means,
            covariances=shapes if is_mixture else None,
            weights=components.weights if is_mixture else None,
            confidence=self.fitted.assignment.confidence,
            names=[column.name for column in columns],
            units=[column.restore for column in columns],
            cluster_names=self.model.names,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, as `mixtura fit --json` prints them."""
        choices = self.selection.choices if self.selection else {}
        return {
            **labelled_dict(self),
            "covariance_type": self.model.structure.name if self.model.kind == "mixture" else None,
            "choices": {criterion: int(line["k"]) for criterion, line in choices.items()},
            "profiles": [asdict(it, dict_factory=_without_nan) for it in self.profiles],
            "roles": [asdict(it) for it in self.roles],
            "set_aside": len(self.set_aside),
            "notes": list(self.notes),
            "command": self.command,
        }


def labelled_dict(labelled: Labelled) -> dict[str, Any]:
    """What `fit` and `predict` both print as JSON."""
    return {
        "k": labelled.k,
        "sizes": labelled.sizes.tolist(),
        "columns": list(labelled.model.columns),
        "model": labelled.model.kind,
        "names": list(labelled.model.names),
        "rows": len(labelled.labels),
        "unassigned": labelled.unassigned,
        "outliers": [asdict(it) for it in describe_outliers(labelled)],
        "warnings": list(labelled.warnings),
    }


def _without_nan(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: None if isinstance(it, float) and math.isnan(it) else it for key, it in items}
