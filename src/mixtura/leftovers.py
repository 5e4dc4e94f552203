"""The temporary files and folders in use, for a process that must end without unwinding."""

import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

files: set[Path] = set()
_folders: "weakref.WeakSet[tempfile.TemporaryDirectory[str]]" = weakref.WeakSet()


def temporary_folder() -> "tempfile.TemporaryDirectory[str]":
    _folders.add(folder := tempfile.TemporaryDirectory(prefix="mixtura-"))
    return folder


def remove() -> None:
    for file in list(files):
        file.unlink(missing_ok=True)
    for folder in list(_folders):
        with suppress(FileNotFoundError):  # renamed first, since a thread may still be filling it
            shutil.rmtree(Path(folder.name).rename(f"{folder.name}-ended"))
