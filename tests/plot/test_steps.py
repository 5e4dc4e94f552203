import itertools
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy import sparse

from mixtura import GaussianMixture, KMeans, plot
from mixtura.plot import panels
from mixtura.plot.palette import colours

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

MODELS = {
    "k-means": KMeans(3, init="random-partition", random_state=0),
    "Soft EM": GaussianMixture(3, algorithm="em", init_params="first", max_iter=12),
    "Hard EM": GaussianMixture(3, algorithm="hard", init_params="first", covariance_type="diag"),
}


@pytest.mark.parametrize("method", MODELS)
@pytest.mark.parametrize("d", [1, 2, 6])
def test_frames_show_what_the_steps_hold(blobs, method, d):
    X = blobs(d=d, spread=1.5)
    steps = list(itertools.islice(MODELS[method].steps(X), 41))
    recording = plot.steps(steps).recording
    assert recording.method == f"{method}, 3 clusters"
    assert list(recording.curve.values) == [step.objective for step in steps]
    for (before, step), frame in zip(itertools.pairwise(steps), recording.frames[1:], strict=True):
        moved = np.flatnonzero(before.labels != step.labels)
        np.testing.assert_array_equal(frame.changed, moved)
        assert len(moved) == 0 or f"; {len(moved)} row" in frame.sentence
        np.testing.assert_allclose(frame.components.means, recording.view.place(step.means))
        memberships = step.responsibilities if step.is_mixture else np.eye(3)[step.labels]
        np.testing.assert_allclose(frame.paints, memberships @ colours(np.arange(3)), atol=1e-9)
        assert frame.title == f"Iteration {step.iteration}: {step.phase}"


def test_the_start_is_grey_or_coloured_at_random(blobs):
    X = blobs()
    grey, random = (plot.steps(KMeans(3), X, random_start=flag) for flag in (False, True))
    assert len(np.unique(grey.recording.frames[0].paints, axis=0)) == 1
    assert len(np.unique(random.recording.frames[0].paints[::3], axis=0)) == 3


def test_a_long_run_on_many_rows_stays_small_and_says_so():
    X = np.random.default_rng(0).random((100_000, 2))
    model = GaussianMixture(3, algorithm="em", tol=0, max_iter=200, random_state=0)
    plot.steps(model, X[:50])  # compile outside the measurement
    tracemalloc.start()
    animation = plot.steps(model, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    page, frames = animation.html(), animation.recording.frames
    assert peak < 25e6  # every step's labels would take 160 MB
    assert len(page) < 1e6
    assert "A sample of 4,000 of 100,000 rows" in page
    assert f"Shows {len(frames)} of 402 steps" in page
    assert "stops before converging" in frames[-1].sentence
    assert [frame.time for frame in frames[:21]] == list(np.arange(21) / 2)
    for most in (panels.MAX_PANELS, panels.MAX_GIF_FRAMES):
        chosen = animation.recording.chosen(most)
        assert len(chosen) <= most
        assert chosen == sorted(set(chosen))
        assert (chosen[0], frames[chosen[-1]].iteration) == (0, 201)


@pytest.mark.parametrize("d", [1, 2])
def test_each_suffix_gives_its_format(blobs, tmp_path, d):
    steps = list(itertools.islice(MODELS["Soft EM"].steps(blobs(d=d)), 3))
    animation = plot.steps(steps)
    for name in ("a.gif", "a.PNG", "a.html"):
        animation.save(tmp_path / name)
    with Image.open(tmp_path / "a.gif") as gif, Image.open(tmp_path / "a.PNG") as png:
        assert (gif.format, gif.n_frames, png.format) == ("GIF", 3, "PNG")
    assert (tmp_path / "a.html").read_text("utf-8") == animation.html()
    assert len(list(tmp_path.iterdir())) == 3


def test_the_sheet_keeps_names_as_text(blobs, tmp_path):
    names = ['<script>"$a$"', "价格 & \U0001f9ee"]
    plot.steps(KMeans(3, max_iter=1), blobs(), names=names).save(tmp_path / "a.svg")
    assert set(names) <= set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())


def test_a_failed_save_keeps_the_old_file(blobs, tmp_path, monkeypatch):
    def fail(path, recording):
        path.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(panels, "write_gif", fail)
    (path := tmp_path / "a.gif").write_text("old")
    animation = plot.steps(KMeans(3), blobs())
    with pytest.raises(KeyboardInterrupt):
        animation.save(path)
    with pytest.raises(ValueError, match="input file"):
        animation.save(path, inputs=[path])
    with pytest.raises(ValueError, match=r"End the name with \.html"):
        animation.save(tmp_path / "a.mp4")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_sparse_and_float32_rows_give_the_same_frames(blobs):
    X = blobs(d=5)
    kinds = X, X.astype(np.float32), sparse.csr_array(X)
    first, *others = (plot.steps(KMeans(3, init="first"), rows).recording for rows in kinds)
    for other in others:
        np.testing.assert_allclose(other.points, first.points, atol=1e-3)
        np.testing.assert_array_equal(other.frames[-1].paints, first.frames[-1].paints)


def test_wrong_steps_are_refused(blobs):
    steps = KMeans(3).steps(blobs())
    with pytest.raises(ValueError, match="from its start"):
        plot.steps(list(steps)[1:])
    with pytest.raises(ValueError, match="only once"):
        plot.steps(steps)
    with pytest.raises(ValueError, match="Pass X"):
        plot.steps(KMeans(3))
    with pytest.raises(TypeError, match=r"model\.steps"):
        plot.steps(object())


def test_objective_of_steps_and_of_a_fit(blobs):
    X, model = blobs(spread=1), MODELS["k-means"]
    expected = [step.objective for step in model.steps(X)]
    for ax in (plot.objective(model, X), plot.objective(plot.steps(model, X))):
        assert list(ax.lines[0].get_ydata()) == expected
    fitted = GaussianMixture(3, random_state=0).fit(blobs())
    assert list(plot.objective(fitted).lines[0].get_ydata()) == list(fitted.lower_bounds_)


def test_a_gif_keeps_the_tints_of_thirty_regions_apart():
    tints = (255 * (0.87 + 0.13 * colours(np.arange(30)))).astype(np.uint8)
    pixels = np.random.default_rng(0).integers(256, size=(100, 30, 3), dtype=np.uint8)
    pixels[:50] = tints
    result = np.asarray(panels.indexed(Image.fromarray(pixels)).convert("RGB"))
    np.testing.assert_array_equal(result[:50], pixels[:50])
    assert abs(result.astype(int) - pixels).mean() < 15
