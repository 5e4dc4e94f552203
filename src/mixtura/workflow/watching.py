"""One run on a table, step by step, with no search."""

from dataclasses import replace

import numpy as np

from mixtura import plot
from mixtura.engine.kmeans import KMeansPlan
from mixtura.engine.mixture import MixturePlan
from mixtura.tables import Preparation, Table, assign_roles
from mixtura.tables.names import count

from .model import rows_of
from .options import Options
from .safeguard import screened


def watch(
    table: Table, options: Options, init: str, algorithm: str, raw: bool = False
) -> tuple[plot.Animation, list[str]]:
    """The animation, and what it leaves out. Only measurements can be drawn."""
    roles = assign_roles(table, columns=options.columns, exclude=options.exclude, categorical=False)
    (k,) = options.k or ()
    data = screened(table, roles, k)
    if raw:
        columns = (
            replace(it, floor=None, centre=0, scale=1) for it in data.preparation.measurements
        )
        plain = replace(data.preparation, measurements=tuple(columns))
        data = data._replace(preparation=plain, rows=rows_of(plain.transform(table)))
    plan: KMeansPlan | MixturePlan = KMeansPlan(k, init)
    if options.model == "mixture":
        start = {"random": "random_from_data", "random-partition": "random"}.get(init, init)
        plan = MixturePlan(k, algorithm=algorithm, init=start)
    run = plan.steps(data.source(), np.random.default_rng(options.seed))
    units = [column.restore for column in data.preparation.measurements]
    notes = list(table.notes)
    if left_out := int((~data.kept).sum()):
        notes.append(f"Left out {count(left_out, 'row')} with no values or extreme ones.")
    recording = plot.steps(run, names=data.preparation.names, units=units).recording
    caveats = _scale_note(data.preparation, recording.curve.name), *recording.caveats
    return plot.Animation(replace(recording, caveats=caveats)), notes


def _scale_note(preparation: Preparation, objective: str) -> str:
    columns = preparation.measurements
    if all((it.floor, it.centre, it.scale) == (None, 0, 1) for it in columns):
        return f"The fit and its {objective} are in the file's own units, with no scaling."
    logs = ", skewed ones after a logarithm" * any(it.floor is not None for it in columns)
    return f"The fit and its {objective} are on standardised columns{logs} (--raw: no scaling)."
