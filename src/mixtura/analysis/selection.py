"""Choosing the number of clusters, and a mixture's covariance structure."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from mixtura.engine.coreset import coreset
from mixtura.engine.densities import Criteria, Scorer, survey, weight_of_a_row
from mixtura.engine.grid import Grid
from mixtura.engine.kmeans import KMeansFit, KMeansPlan
from mixtura.engine.loop import Observer
from mixtura.engine.mixture import MixtureFit, MixturePlan
from mixtura.engine.ordering import check_cluster_count
from mixtura.engine.trials import Arena
from mixtura.models.covariance import STRUCTURES, structure_named
from mixtura.models.gaussian import n_parameters
from mixtura.sources.base import Source
from mixtura.sources.pool import ordered_map

from .scores import Silhouettes, calinski_harabasz, davies_bouldin, gap_statistic

MIXTURE_CRITERIA = ("bic", "icl", "aic")
KMEANS_CRITERIA = ("silhouette", "calinski_harabasz", "davies_bouldin", "gap")

#: Candidates are compared on all the rows up to twice this many, and beyond that on a sample.
SAMPLE_ROWS = 6000

#: With more columns, the default structures leave out those that turn their axes.
MOST_COLUMNS_TO_TURN = 24

#: The most values of k in one selection.
MOST_CANDIDATES = 200

#: Told what share of the comparison is done.
Progress: TypeAlias = Callable[[float], object]


class Selection(NamedTuple):
    plan: MixturePlan | KMeansPlan  # the settings of the best candidate
    fit: MixtureFit | KMeansFit  # on all the rows
    criterion: str
    table: pl.DataFrame  # a line for each candidate
    choices: dict[str, dict[str, Any]]  # the line that each criterion prefers
    n_compared: int  # the rows that the table is about
    notes: tuple[str, ...]


def default_structures(d: int) -> list[str]:
    """For d measurements."""
    if d <= 1:
        return ["E", "V"] if d else ["VVI"]
    plain = [name for name in STRUCTURES if name[2] == "I" or name in ("EEE", "VVV")]
    return list(STRUCTURES) if d <= MOST_COLUMNS_TO_TURN else plain


def select_mixture(
    source: Source,
    ks: Iterable[int],
    names: Sequence[str] | None,
    criterion: str,
    plan: MixturePlan,
    rng: np.random.Generator,
    progress: Progress = lambda _: None,
    observer: Observer | None = None,
) -> Selection:
    """`plan` has the settings other than k and the structure. Degenerate fits are passed over."""
    n, ks = source.shape[0], _checked(ks, criterion, MIXTURE_CRITERIA, source)
    names = default_structures(source.shape[1] - len(plan.levels)) if names is None else names
    structures = {name: structure_named(name) for name in names}
    if not structures:
        raise ValueError("covariance_types is empty. Name at least one, or pass None for all.")
    full = any(structure.full for structure in structures.values())
    found = survey(source, plan.ridge, full, plan.levels, plan.noise, plan.lumps)
    arena = Arena(source, found, max(SAMPLE_ROWS, 100 * ks[-1]), ks[-1], rng)
    rows = arena.source.shape[0]
    effort = plan.search * min(1.0, max((500 / rows) ** 0.5, 0.3))
    grid = Grid(arena, list(dict.fromkeys(structures.values())), effort, int(rng.integers(2**62)))
    grid.search(ks, progress)

    # A sample has the evidence of its own rows, however many they stand for.
    total = arena.source.total_weight
    evidence = total / weight_of_a_row(source) if arena.whole else rows

    def line(k: int, name: str) -> dict[str, Any]:
        trial, space = grid.best[k, structures[name]], grid.models[structures[name]].space
        soft, hard = trial.objective * evidence, trial.classification * evidence / total
        criteria = Criteria.of(soft, hard, n_parameters(structures[name], space, k), evidence)
        # BIC assumes many values for each parameter. With two or fewer, any division would win.
        supported = k == 1 or 2 * criteria.n_parameters <= evidence * source.shape[1]
        status = "ok" if trial.sound and supported else "degenerate"
        return {"k": k, "covariance_type": name, **criteria._asdict(), "status": status}

    lines = [line(k, name) for k in ks for name in structures]
    while True:
        best = _lowest(lines, criterion)
        plan = replace(plan, k=best["k"], structure=structures[best["covariance_type"]])
        fit = plan.fit_from(source, found, grid.best[plan.k, plan.structure].table, observer)
        if best["status"] != "ok" or not fit.degenerate.any():
            break
        best["status"] = "degenerate"  # it collapsed on its way to convergence
    if arena.whole:
        best |= Scorer(source, fit.mixture).criteria(plan.structure)._asdict()
    choices = {name: _lowest(lines, name) for name in MIXTURE_CRITERIA} | {criterion: best}
    rivals = {name: choices[name] for name in ("bic", "icl", criterion)}
    notes = _notes(rivals, criterion, ks, n, rows if not arena.whole else n)
    table = pl.DataFrame(lines).select(pl.exclude("aic", "status"), "aic", "status")
    return Selection(plan, fit, criterion, table, choices, n if arena.whole else rows, notes)


def _lowest(lines: list[dict[str, Any]], criterion: str) -> dict[str, Any]:
    """Among equals, the first: structures coincide when k is 1."""
    sound = [line for line in lines if line["status"] == "ok"]
    if not sound:  # no likelihood means anything, so take the simplest
        return min(lines, key=lambda line: line["n_parameters"])
    least = min(line[criterion] for line in sound)
    return next(line for line in sound if line[criterion] <= least + 1e-6)


def select_kmeans(
    source: Source,
    ks: Iterable[int],
    criterion: str,
    plan: KMeansPlan,
    rng: np.random.Generator,
    progress: Progress = lambda _: None,
    observer: Observer | None = None,
) -> Selection:
    """Only the gap statistic can judge one group, so it has that say under every criterion."""
    n, ks = source.shape[0], _checked(ks, criterion, KMEANS_CRITERIA, source)
    sample, rows = coreset(source, max(SAMPLE_ROWS, 100 * ks[-1]), ks[-1], rng)
    silhouettes, seed = Silhouettes(source, rng), int(rng.integers(2**62))
    gaps, errors = gap_statistic(source, ks, seed)
    lines, fits, counted = [], {}, sample.total_weight / weight_of_a_row(source)
    sample = copy.copy(sample)
    sample.n_threads = 1  # the candidates share out the threads

    def fit_sample(k: int) -> KMeansFit:
        return replace(plan, k=k).fit(sample, np.random.default_rng([seed, k]))

    for i, fit in enumerate(ordered_map(fit_sample, ks, source.n_threads)):
        scored = ks[i] > 1 and bool(fit.sizes.all())
        scores = {
            "silhouette": silhouettes.mean(fit.means) if scored else None,
            "calinski_harabasz": calinski_harabasz(fit, counted) if scored else None,
            "davies_bouldin": davies_bouldin(fit, sample) if scored else None,
        }
        status = "ok" if fit.sizes.all() else "degenerate"
        elbow = {"k": ks[i], "inertia": float(fit.within.sum())}
        lines.append(elbow | scores | {"gap": gaps[i], "gap_error": errors[i], "status": status})
        fits[ks[i]] = fit
        progress((i + 1) / len(ks))

    choices = _kmeans_choices(lines)
    plan, fit = replace(plan, k=choices[criterion]["k"]), fits[choices[criterion]["k"]]
    if rows is not None:
        fit = plan.fit_from(source, fit.means, observer)
    table = pl.DataFrame(lines, schema_overrides=dict.fromkeys(KMEANS_CRITERIA, pl.Float64))
    notes = _notes(choices, criterion, ks, n, sample.shape[0])
    return Selection(plan, fit, criterion, table, choices, sample.shape[0], notes)


def _kmeans_choices(lines: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    sound = [line for line in lines if line["status"] == "ok"] or lines[:1]
    top = max(sound, key=lambda line: line["gap"])
    choices = {"gap": next(it for it in sound if it["gap"] >= top["gap"] - top["gap_error"])}
    scored = [line for line in sound if line["silhouette"] is not None]
    # The largest of many chance gaps may be two errors up, and a box fits no cloud exactly.
    one_group = sound[0]["k"] == 1 and top["gap"] - sound[0]["gap"] < 3 * top["gap_error"] + 0.02
    # A distant group may be too rare to show in a gap. No single cloud has such silhouettes.
    if not scored or (one_group and max(line["silhouette"] for line in scored) < 0.85):
        return dict.fromkeys(KMEANS_CRITERIA, sound[0])
    for name, sign in (("silhouette", 1), ("calinski_harabasz", 1), ("davies_bouldin", -1)):
        choices[name] = scored[int(np.argmax([sign * line[name] for line in scored]))]
    return choices


def _checked(
    ks: Iterable[int], criterion: str, criteria: Sequence[str], source: Source
) -> list[int]:
    """The values of k in order, without those above the number of rows."""
    if criterion not in criteria:
        raise ValueError(f"criterion is {criterion!r}. Choose from {', '.join(criteria)}.")
    values = [k for k, _ in zip(ks, range(MOST_CANDIDATES + 1), strict=False)]
    if len(values) > MOST_CANDIDATES:
        raise ValueError(
            f"At most {MOST_CANDIDATES} values of k can be compared. Take wider steps."
        )
    if not values or not all(isinstance(k, int | np.integer) and k >= 1 for k in values):
        raise ValueError(f"k must be one or more whole numbers of at least 1. Got {values[:5]}.")
    check_cluster_count(source, min(values), "k")
    return sorted({int(k) for k in values if k <= source.n_weighted_rows} or {min(values)})


def _notes(
    choices: Mapping[str, dict[str, Any]], criterion: str, ks: list[int], n: int, compared: int
) -> tuple[str, ...]:
    k, notes = choices[criterion]["k"], []
    if len(ks) > 1 and k == 1:
        notes.append("The data looks like one group: no division of it is better than none.")
    elif len(ks) > 1 and k in (ks[0], ks[-1]):
        side = "smallest" if k == ks[0] else "largest"
        notes.append(f"The best k, {k}, is the {side} that was tried. Try a wider range.")
    others = [f"{spelled(name)} {line['k']}" for name, line in choices.items() if line["k"] != k]
    if others:
        notes.append(f"The criteria disagree on k: {spelled(criterion)} {k}, {', '.join(others)}.")
    if compared < n:
        notes.append(
            f"Candidates were compared on {compared:,} rows, and the best refitted on all."
        )
    return tuple(notes)


def spelled(criterion: str) -> str:
    """A criterion's name, for people."""
    if criterion in MIXTURE_CRITERIA:
        return criterion.upper()
    return criterion.replace("_", "-").title() if "_" in criterion else criterion
