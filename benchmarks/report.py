"""Results as lines on the terminal, as a Markdown table and as a chart."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.race import FASTEST, OURS, Result


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def against_targets(result: Result) -> list[str]:
    """Each ratio with its target in brackets."""
    parts = []
    for rival in {FASTEST: 0} | result.targets:
        if ratio := result.ratio(rival):
            whom = "" if rival == FASTEST else f" {rival}"
            target = f" ({result.targets[rival]:.2g}x)" if rival in result.targets else ""
            parts.append(f"{ratio:.2f}x{whom}{target}")
    return [*parts, f"(at most {result.limit:g} s)"] if result.limit else parts


def memory(result: Result) -> str:
    if result.megabytes is None:
        return ""
    return f"{result.megabytes:.0f} MB ({result.allowed_megabytes:.0f})"


def qualities(result: Result) -> list[str]:
    """Each contestant's figures, with our goals in brackets."""

    def figure(name: str, value: float, ours: bool) -> str:
        goal = f" (at most {result.goals[name]:g})" if ours and name in result.goals else ""
        return f"{name} {value:.3g}{goal}"

    return [
        f"{who}: {', '.join(figure(*item, who == OURS) for item in figures.items())}"
        for who, figures in result.quality.items()
        if figures
    ]


def remarks(result: Result) -> list[str]:
    return [*qualities(result), *result.faults, *result.notes]


def lines(result: Result) -> str:
    times = ", ".join(f"{name} {duration(t)}" for name, t in result.seconds.items())
    figures = [times, *against_targets(result), memory(result), result.share]
    details = [" | ".join(filter(None, figures)), *remarks(result)]
    heading = f"{result.verdict:8} {result.group}: {result.label}"
    return f"\n{'':9}".join([heading, *filter(None, details)])


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    cells = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in cells)


def markdown(machines: Mapping[str, Mapping[str, Any]], results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        rivals = sorted((t, name) for name, t in result.seconds.items() if name != OURS)
        rows.append(
            [
                f"{result.group}: {result.label}",
                duration(result.seconds[OURS]) if OURS in result.seconds else "",
                f"{rivals[0][1]} {duration(rivals[0][0])}" if rivals else "",
                "; ".join(against_targets(result)),
                "; ".join([result.verdict, *remarks(result)]).replace("|", r"\|"),
                memory(result),
                result.share,
            ]
        )
    header = ["Work", "Mixtura", "Fastest rival", "Lead (target)", "Result"]
    header += ["Peak memory (allowed)", "Share of the limit"]
    facts = next(iter(machines.values()))
    hardware = [[fact, *(machine[fact] for machine in machines.values())] for fact in facts]
    return table(header, rows) + "\n" + table(["Machine", *machines], hardware)


def chart(results: Sequence[Result], path: Path) -> None:
    """A bar for each lead over another library, with a tick at its target."""
    from matplotlib.figure import Figure

    def target(result: Result) -> float:
        fastest = min((t, name) for name, t in result.seconds.items() if name != OURS)[1]
        return result.targets.get(FASTEST, result.targets.get(fastest, float("nan")))

    shown = [
        (f"{result.group}: {result.label}", ratio, target(result), result.verdict == "missed")
        for result in results
        if (ratio := result.ratio())
        and not result.faults
        and sum(name.startswith(OURS) for name in result.seconds) == 1
    ]
    if not shown:
        raise ValueError("No result compares Mixtura with a peer, so there is nothing to draw.")
    names, ratios, targets, misses = zip(*shown, strict=True)
    places = range(len(shown))
    figure = Figure(figsize=(10, 1.2 + 0.21 * len(shown)), layout="constrained")
    ax = figure.subplots()
    colours = ["#E69F00" if missed else "#0072B2" for missed in misses]
    ax.barh(places, [ratio - 1 for ratio in ratios], left=1, height=0.7, color=colours)
    ax.plot(targets, places, "k|", markersize=11)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.set_xlabel("Fastest peer's time over Mixtura's\nTicks mark targets; orange falls short")
    ax.set_yticks(places, names, fontsize=8)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.secondary_yaxis("right").set_ticks(places, [f"{r:.1f}x" for r in ratios], fontsize=8)
    ax.grid(axis="x", alpha=0.3)
    ax.set_axisbelow(True)
    figure.savefig(path, dpi=130)


def update_page(page: Path, text: str) -> None:
    """Put `text` between the page's two markers, which are added at its end if it has none."""
    opening, closing = "<!-- benchmark -->\n", "<!-- /benchmark -->\n"
    before, _, rest = (page.read_text("utf-8") if page.exists() else "").partition(opening)
    partial = page.with_suffix(".partial")
    partial.write_text(f"{before}{opening}{text}{closing}{rest.partition(closing)[2]}", "utf-8")
    partial.replace(page)
