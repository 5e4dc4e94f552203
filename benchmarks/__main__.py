"""Time Mixtura beside its peers, or put saved results on a page of the docs."""

import argparse
import json
import multiprocessing
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import machine, report
from benchmarks.race import OURS, Case, Result, blank, race
from benchmarks.suites import all_cases
from benchmarks.suites.random_shapes import random_cases

CONTESTANTS = [OURS, "scikit-learn", "oneDAL", "faiss", "SuperKMeans", "bkmeans", "mclust"]
CONTESTANTS += ["dask-ml", "Spark", "k-means-constrained"]


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="a few cases of each kind, in fewer rounds")
    add("--only", metavar="PATTERN", type=pattern, help="cases whose name has this expression")
    add("--random", metavar="N", type=int, help="N random shapes instead of the fixed cases")
    add("--seed", type=int, default=0, help="of the random shapes (default: 0)")
    add("--contestants", nargs="+", choices=CONTESTANTS, help="who runs (default: all)")
    add("--rounds", type=int, help="least number of rounds (default: 3, or 2 with --quick)")
    add("--list", action="store_true", help="name the cases and stop")
    add("--check", action="store_true", help="exit with 1 if a target is missed")
    add("--save", metavar="JSON", type=Path, help="write the results here as they come")
    add("--publish", nargs=2, metavar=("JSON", "PAGE"), type=Path, help="write table and chart")
    return parser.parse_args()


def choose(options: argparse.Namespace) -> list[Case]:
    if options.random:
        cases = random_cases(options.random, options.seed)
    else:
        cases = [case for case in all_cases() if case.quick or not options.quick]
    return [
        case
        for case in cases
        if (not options.only or options.only.search(case.name))
        and (machine.has("avx2") or not case.avx2)
    ]


def run(cases: list[Case], options: argparse.Namespace, machines: Any) -> Iterator[Result]:
    """Race in a fresh process for each instruction set, and again after a library crashes."""
    rounds = options.rounds or (2 if options.quick else 3)
    waiting = sorted(cases, key=lambda case: case.avx2)
    while waiting:
        avx2 = waiting[0].avx2
        with (
            patch.dict(os.environ, machine.environment(avx2), clear=True),
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            facts = process.submit(machine.describe).result()
            machines["Held to AVX2" if avx2 else "Native"] = facts
            print("; ".join(f"{fact}: {value}" for fact, value in facts.items()), flush=True)
            while waiting and waiting[0].avx2 == avx2:
                case = waiting.pop(0)
                try:
                    yield process.submit(race, case, options.contestants, rounds).result()
                except BrokenProcessPool:
                    crashed = blank(case)
                    crashed.faults.append("the process crashed")
                    yield crashed
                    break


def publish(saved: Path, page: Path) -> None:
    content = json.loads(saved.read_text())
    results = [Result(**fields) for fields in content["results"]]
    picture = page.with_suffix(".png")
    report.chart(results, picture)
    text = f"![Mixtura's lead over the fastest peer in each case]({picture.name})\n\n"
    report.update_page(page, text + report.markdown(content["machines"], results))


def main() -> int | str:
    options = parse()
    if options.publish:
        publish(*options.publish)
        return 0
    cases = choose(options)
    if not cases:
        return "No case matches; --list names them all."
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return 0

    machines: dict[str, Any] = {}
    results = []
    for result in run(cases, options, machines):
        print(report.lines(result), flush=True)
        results.append(result)
        if options.save:
            content = {"machines": machines, "results": [asdict(done) for done in results]}
            partial = options.save.with_suffix(".partial")
            partial.write_text(json.dumps(content, indent=1) + "\n")
            partial.replace(options.save)
    verdicts = Counter(result.verdict for result in results)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    return int(verdicts["invalid"] > 0 or (options.check and verdicts["missed"] > 0))


if __name__ == "__main__":
    sys.exit(main())
