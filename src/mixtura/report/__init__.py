"""A result of `mixtura.cluster` as one HTML page that needs nothing else."""

from mixtura.tables.atomic import StrPath, atomic_path
from mixtura.workflow.result import Result
from mixtura.workflow.summary import notebook_html


def write(result: Result, path: StrPath) -> None:
    with atomic_path(path, inputs=[result.table.path]) as temporary:
        temporary.write_text(
            f'<!doctype html><meta charset="utf-8">{notebook_html(result)}', "utf-8"
        )
