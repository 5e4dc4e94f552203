"""Column names: making them distinct, and finding the one that a user means."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence


def fold(name: str) -> str:
    """The form in which names are compared: letter case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def free_name(name: str, taken: Iterable[str]) -> str:
    """`name`, or else the first of `name_2`, `name_3`, ... that is not taken in any letter case."""
    folded = {fold(other) for other in taken}
    candidate, number = name, 1
    while fold(candidate) in folded:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def distinct_names(header: Sequence[str]) -> list[str]:
    """Trim names, number the empty ones by position and add a suffix to repeats."""
    given = [name.strip() for name in header]
    # Polars would take ^name$ for a pattern.
    given = [name.lstrip("^") if name.endswith("$") else name for name in given]
    taken = set(given)
    names: dict[str, None] = {}
    for position, name in enumerate(given, 1):
        if not name or name in names:
            stem = name or f"column_{position}"
            name, number = stem, 1
            while name in taken:
                number += 1
                name = f"{stem}_{number}"
            taken.add(name)
        names[name] = None
    return list(names)


def find_name(wanted: str, names: Sequence[str], origin: str) -> str:
    """The one of `names` that `wanted` means, or an error that offers the close ones."""
    if wanted in names:
        return wanted
    matches = [name for name in names if fold(name) == fold(wanted)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"{wanted!r} could mean {listed(matches)}. Spell it exactly.")
    by_fold = {fold(name): name for name in names}
    close = [by_fold[match] for match in difflib.get_close_matches(fold(wanted), by_fold)]
    offer = f"Did you mean {listed(close)}?" if close else f"Its columns are {listed(names)}."
    raise ValueError(f"There is no column {wanted!r} in {origin}. {offer}")


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + "s" * (n != 1)


def listed(items: Sequence[str], limit: int = 12) -> str:
    """Quoted items for a message, cut short when there are many."""
    shown = ", ".join(repr(item[:60]) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"
