"""One run on a table, step by step, with no search."""

import numpy as np

from mixtura import plot
from mixtura.engine.kmeans import KMeansPlan
from mixtura.engine.mixture import MixturePlan
from mixtura.tables import Table, assign_roles

from .options import Options
from .safeguard import screened
from .summary import count


def watch(
    table: Table, options: Options, init: str, algorithm: str
) -> tuple[plot.Animation, list[str]]:
    """The animation, and what it leaves out. Only measurements can be drawn."""
    roles = assign_roles(table, columns=options.columns, exclude=options.exclude, categorical=False)
    (k,) = options.k or ()
    data = screened(table, roles, k)
    plan: KMeansPlan | MixturePlan = KMeansPlan(k, init)
    if options.model == "mixture":
        start = {"random": "random_from_data", "random-partition": "random"}.get(init, init)
        plan = MixturePlan(k, algorithm=algorithm, init=start)
    run = plan.steps(data.source(), np.random.default_rng(options.seed))
    units = [column.restore for column in data.preparation.measurements]
    notes = list(table.notes)
    if left_out := int((~data.kept).sum()):
        notes.append(f"Left out {count(left_out, 'row')} with no values or extreme ones.")
    return plot.steps(run, names=data.preparation.names, units=units), notes
