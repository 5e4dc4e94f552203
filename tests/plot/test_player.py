# ruff: noqa: F811
import numpy as np
import pytest
from browser import chromium, visit  # noqa: F401

from mixtura import GaussianMixture, KMeans, plot
from mixtura.plot.palette import colours

PICTURE = "document.getElementById('plot').toDataURL()"


@pytest.fixture
def animation(blobs):
    return plot.steps(KMeans(3, init="random-partition", random_state=0), blobs(spread=2))


@pytest.fixture
def play(visit, tmp_path):
    def open_player(animation, **size):
        animation.save(tmp_path / "steps.html")
        return visit(tmp_path / "steps.html", **size)

    return open_player


def position(page):
    return int(page.input_value("#slider"))


def test_keys_buttons_and_slider_move_one_step(play, animation):
    page, frames = play(animation), animation.recording.frames
    last, pictures = len(frames) - 1, {}
    moves = [
        (page.keyboard.press, ["ArrowLeft"], 0),
        (page.keyboard.press, ["ArrowRight"], 1),
        (page.click, ["#next"], 2),
        (page.click, ["#back"], 1),
        (page.fill, ["#slider", "4"], 4),
        (page.press, ["#slider", "ArrowLeft"], 3),
        (page.keyboard.press, ["End"], last),
        (page.keyboard.press, ["ArrowRight"], last),
        (page.keyboard.press, ["Home"], 0),
    ]
    for action, arguments, index in moves:
        action(*arguments)
        assert position(page) == index
        assert page.inner_text("#step") == frames[index].title
        assert page.inner_text("#sentence") == frames[index].sentence
        pictures[index] = page.evaluate(PICTURE)
    assert len(set(pictures.values())) == len(pictures)


def test_play_pauses_and_stops_at_the_end(play, animation):
    page, last = play(animation), len(animation.recording.frames) - 1
    page.emulate_media(reduced_motion="no-preference")
    page.clock.install(time=0)
    page.reload()
    page.clock.pause_at(3600)
    page.click("#play")
    page.clock.run_for(2100)
    assert (position(page), page.inner_text("#play")) == (3, "Pause")
    page.click("#play")
    page.clock.run_for(5000)
    assert (position(page), page.inner_text("#play")) == (3, "Play")
    page.fill("#slider", str(last - 2))
    page.keyboard.press(" ")
    page.clock.run_for(5000)
    assert (position(page), page.inner_text("#play")) == (last, "Play")
    page.click("#play")
    assert position(page) == 0


@pytest.mark.parametrize("kind", [KMeans, GaussianMixture])
@pytest.mark.parametrize("d", [1, 2])
def test_regions_agree_with_the_model(play, blobs, kind, d):
    X = blobs(d=d, spread=3) * [1, 5][:d]
    steps = list(kind(3, random_state=0).steps(X))
    page = play(plot.steps(steps))
    labels = page.evaluate(
        """() => data.points.map(([x, y]) => {
            const scores = scorers(data.frames[last]).map((score) => score(x, y));
            return scores.indexOf(Math.max(...scores));
        })"""
    )
    assert np.mean(labels == steps[-1].labels) > 0.99


def test_rows_are_painted_in_their_clusters_colour(play):
    X = np.array([[0.0, 0], [1, 3], [9, 7], [10, 10], [0, 1]])
    page = play(plot.steps(KMeans(2, init=[[3, 1], [7, 9]]), X))
    page.keyboard.press("End")
    pixels = page.evaluate(
        """() => {
            const { pen, at } = chart(element("plot"), data.ticks);
            draw();
            return data.points.map((point) => [...pen.getImageData(...at(point), 1, 1).data]);
        }"""
    )
    expected = 255 * colours(np.array([0, 0, 1, 1, 0]))
    np.testing.assert_allclose(np.array(pixels)[:, :3], expected, atol=6)


@pytest.mark.parametrize(("d", "k"), [(1, 2), (2, 30), (50, 4)])
def test_nothing_spills_on_a_phone(play, blobs, d, k):
    names = [f"{'measurement_' * 6}{j}" for j in range(d)]
    model = GaussianMixture(k, covariance_type="diag", random_state=0, max_iter=5)
    page = play(plot.steps(model, blobs(n=900, d=d, k=k), names=names), width=360)
    page.keyboard.press("End")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#plot").bounding_box()["width"] > 250


def test_it_plays_in_a_notebook_with_names_as_typed(visit, tmp_path, blobs, awkward_names):
    animation = plot.steps(KMeans(3, random_state=0), blobs(), names=awkward_names)
    cells = '<!doctype html><meta charset="utf-8">' + 2 * animation._repr_html_()
    (tmp_path / "notebook.html").write_text(cells, "utf-8")
    first, second = visit(tmp_path / "notebook.html").frames[1:]
    first.click("#next")
    assert (position(first), position(second)) == (1, 0)
    assert [first.inner_text("#x-title"), first.inner_text("#y-title")] == awkward_names
