"""The harness judges fairly. Run with ``pytest benchmarks``."""

from functools import partial

import numpy as np
import pytest

from benchmarks import data, report
from benchmarks.data import Shape
from benchmarks.race import FASTEST, OURS, Case, Entry, Result, Work, race
from benchmarks.suites import all_cases, fit_kmeans, fit_mixture
from benchmarks.suites.random_shapes import random_cases

SHAPE = Shape("structureless", 2_000, 3, 4)


def run(ours, rival, **options):
    return race(Case("group", "label", {OURS: ours, "peer": rival}, once=True, **options), None, 1)


def doing(work):
    return lambda: Entry(list, lambda _: work)


def raising(error):
    def build():
        raise error

    return build


@pytest.mark.parametrize(
    "fit",
    [
        partial(fit_kmeans.estimator, "sklearn.cluster", SHAPE),
        partial(fit_mixture.estimator, "sklearn.mixture", SHAPE, "full"),
        partial(fit_mixture.estimator, "sklearn.mixture", SHAPE, "diag"),
    ],
)
def test_a_fit_that_stops_early_is_caught(fit):
    assert run(partial(fit, 5), partial(fit, 5)).verdict == "met"
    assert run(partial(fit, 4), partial(fit, 5)).verdict == "invalid"


@pytest.mark.filterwarnings("ignore:Best performing")
def test_the_objectives_are_those_of_scikit_learn():
    X = data.load(SHAPE)
    kmeans = fit_kmeans.estimator("sklearn.cluster", SHAPE, 3)
    assert kmeans.work(fit := kmeans.run()).objective == pytest.approx(fit.inertia_ / len(X))
    for structure in ("full", "diag"):
        mixture = fit_mixture.estimator("sklearn.mixture", SHAPE, structure, 3)
        assert mixture.work(fit := mixture.run()).objective == pytest.approx(fit.score(X))


@pytest.mark.parametrize("objective", [np.nan, 2.01])
def test_another_objective_is_not_the_same_work(objective):
    assert run(doing(Work(1, objective)), doing(Work(1, 2.0))).verdict == "invalid"


def test_one_odd_peer_is_noted_if_another_agrees():
    entries = {OURS: doing(Work(5)), "odd": doing(Work(4)), "sound": doing(Work(5))}
    result = race(Case("group", "label", entries, once=True), None, 1)
    assert result.verdict == "met"
    assert [note.split()[0] for note in result.notes] == ["odd"]


def test_an_absent_peer_is_skipped_but_our_failure_is_not():
    absent = run(doing(Work()), raising(ModuleNotFoundError("faiss")), targets={FASTEST: 1})
    assert absent.verdict == "skipped"
    assert "faiss" in absent.notes[0]
    assert run(raising(ValueError()), doing(Work())).verdict == "invalid"


def test_too_much_memory_is_a_miss():
    result = run(lambda: Entry(lambda: np.empty(300_000_000, np.uint8)), doing(Work()), shape=SHAPE)
    assert round(result.megabytes) == 300
    assert result.verdict == "missed"


@pytest.mark.parametrize(
    ("targets", "limit", "verdict"),
    [
        ({FASTEST: 3, "slow": 20}, None, "met"),
        ({FASTEST: 4}, None, "missed"),
        ({FASTEST: 3, "slow": 21}, None, "missed"),
        ({}, 0.5, "missed"),
    ],
)
def test_every_target_counts(targets, limit, verdict):
    assert Result("", "", targets, limit, {OURS: 1, "fast": 3, "slow": 20}).verdict == verdict


@pytest.mark.parametrize(("error", "verdict"), [(0.5, "met"), (0.6, "missed"), (np.nan, "missed")])
def test_only_our_quality_is_held_to_the_goal(error, verdict):
    def scoring(value):
        return lambda: Entry(list, quality=lambda _: {"error": value})

    result = run(scoring(error), scoring(9), goals={"error": 0.5})
    assert result.verdict == verdict
    assert report.qualities(result) == [f"mixtura: error {error} (at most 0.5)", "peer: error 9"]


def test_a_program_may_time_itself():
    assert run(doing(Work()), lambda: Entry(lambda: 7, clock=float)).seconds["peer"] == 7


def test_a_reference_is_computed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "CACHE", tmp_path)
    values = iter([1.5, 2.5])
    assert [data.reference("name", values.__next__) for _ in range(2)] == [1.5, 1.5]


def test_publishing_again_keeps_the_prose(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n")
    report.update_page(page, "old\n")
    page.write_text(page.read_text() + "after\n")
    report.update_page(page, "new\n")
    assert page.read_text() == "before\n<!-- benchmark -->\nnew\n<!-- /benchmark -->\nafter\n"


def test_names_are_unique_and_random_shapes_follow_the_seed():
    names = [case.name for case in all_cases()]
    assert len(set(names)) == len(names)
    shapes = [[case.shape for case in random_cases(20, seed)] for seed in (1, 1, 2)]
    assert shapes[0] == shapes[1] != shapes[2]
