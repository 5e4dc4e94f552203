"""Replace a file in one step, so that no reader and no crash sees half of it."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from polars.exceptions import ComputeError

from mixtura import leftovers

StrPath = str | os.PathLike[str]


def check_destination(path: StrPath, *, inputs: Iterable[StrPath | None] = ()) -> Path:
    """Return the real path of a file to write, or say why it cannot be written.

    A path that leads to one of `inputs`, by any spelling or link, is refused.
    """
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if not os.access(target.parent, os.W_OK) or (
        target.exists() and not os.access(target, os.W_OK)
    ):
        raise PermissionError(f"No permission to write {path}. Choose another place.")
    sources = [Path(source).expanduser() for source in inputs if source is not None]
    if any(source.is_dir() and target.is_relative_to(source.resolve()) for source in sources):
        raise ValueError(
            f"{path} is in the input folder, which is never changed. Put it elsewhere."
        )
    if target.exists():
        if not target.is_file():
            raise ValueError(f"{path} is not an ordinary file. Give the name of a file to write.")
        if any(source.exists() and target.samefile(source) for source in sources):
            raise ValueError(f"{path} is an input file, which is never changed. Use another name.")
    return target


@contextmanager
def atomic_path(path: StrPath, *, inputs: Iterable[StrPath | None] = ()) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` if the block succeeds.

    >>> with atomic_path("model.json") as temporary:  # doctest: +SKIP
    ...     temporary.write_text("{}")
    """
    target = check_destination(path, inputs=inputs)
    temporary = target.with_name(f".mixtura-{secrets.token_hex(8)}{Path(path).suffix}")
    leftovers.files.add(temporary)
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)  # before any content, so a private file stays so
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could leave the name without the content
        temporary.replace(target)
    except (OSError, ComputeError) as error:  # Polars has its own name for a full disk
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise OSError(f"Cannot write {path} ({cause}). Nothing was changed.") from None
    finally:
        temporary.unlink(missing_ok=True)
        leftovers.files.discard(temporary)
