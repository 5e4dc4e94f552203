"""A result of `mixtura.cluster` as one HTML page that needs nothing else."""

import jinja2

from mixtura.tables import Role
from mixtura.tables.atomic import StrPath, atomic_path
from mixtura.tables.names import count
from mixtura.workflow import summary
from mixtura.workflow.result import Result

from . import cards, evidence, pictures, wording

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mixtura.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(count=count, percent=summary.percent)


def write(result: Result, path: StrPath) -> None:
    with atomic_path(path, inputs=[result.table.path]) as temporary:
        # A file's name may hold bytes that are no text.
        temporary.write_text(page(result), "utf-8", errors="backslashreplace")


def page(result: Result) -> str:
    found, roles = evidence.weigh(result), {it.role for it in result.roles}
    told = wording.selection_notes(result) if wording.compared(result) else []
    return _TEMPLATES.get_template("report.html").render(
        result=result,
        source=result.table.path.name if result.table.path else "A table",
        scope=summary.headline(result),
        evidence=found,
        bounds=(evidence.UNRELIABLE, evidence.STABLE),
        answer=wording.answer(result, found),
        trust=list(wording.trust(result, found)),
        cards=cards.cards(result, found),
        every_column=cards.shows_every_column(result),
        has_plain=Role.MEASUREMENT in roles,
        has_logs=Role.LOG_MEASUREMENT in roles,
        row_pictures=pictures.of_rows(result),
        why=list(wording.why_this_k(result)),
        selection_pictures=pictures.of_selection(result),
        notes=[it for it in result.notes if it not in told],
        sure=summary.SURE,
        uncertain=cards.uncertain_sheet(result),
        unusual=summary.outliers_sheet(result.outliers),
        roles=summary.roles_sheet(result),
    )
