"""The cases. Every module here with a list `CASES` is a suite; they run in alphabetical order."""

import pkgutil
from importlib import import_module

from benchmarks.race import Case


def all_cases() -> list[Case]:
    modules = (
        import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return [case for module in modules for case in getattr(module, "CASES", [])]
