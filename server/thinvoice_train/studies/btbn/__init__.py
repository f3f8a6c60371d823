"""The BTBN paper's Figure 1, and what the front ends and codecs cost in the same conditions."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from thinvoice_train.evaluation import Rate
from thinvoice_train.studies.btbn.conditions import conditions
from thinvoice_train.studies.btbn.systems import Chain, Emission, Task
from thinvoice_train.studies.laboratory import Findings, Laboratory, table

ORDERS = range(3)
GAUSSIANS = {"Diagonal Gaussians": Emission("diagonal"), "Full Gaussians": Emission("full")}
CHAINS = {
    "Basic front end, `direct`": Chain("basic", "direct"),
    "Advanced front end, `direct`": Chain("advanced", "direct"),
    "Advanced front end, split VQ": Chain("advanced", "split VQ"),
    "Wideband front end, unquantised": Chain("wideband"),
    "Wideband front end, split VQ": Chain("wideband", "split VQ"),
    "Wideband front end, `standard`": Chain("wideband", "standard"),
    "Wideband front end, `low`": Chain("wideband", "low"),
}

_Grid = Mapping[tuple[int, int], Rate]


def study(laboratory: Laboratory) -> Findings:
    levels = (2, 3) if laboratory.toy else range(2, 9)
    tasks = {name: Task(laboratory, condition) for name, condition in conditions(laboratory).items()}
    grids = {
        name: {
            (r, m): task.errors(Chain("advanced", "direct", m), Emission(order=r))
            for m in levels
            for r in ORDERS
        }
        for name, task in tasks.items()
    }
    gaussians = {
        name: {kind: task.errors(Chain("advanced"), emission) for kind, emission in GAUSSIANS.items()}
        for name, task in tasks.items()
    }
    emissions = [[kind, *(each[kind] for each in gaussians.values())] for kind in GAUSSIANS] + [
        [f"BTBN({r}), M = {m}", *(grid[r, m] for grid in grids.values())] for r in ORDERS for m in levels
    ]
    chains = [
        [name, *(task.errors(chain, Emission()) for task in tasks.values())] for name, chain in CHAINS.items()
    ]
    return Findings(
        table("Word errors, %, with the advanced front end:", ["Emissions", *tasks], emissions)
        + table("Word errors, %, with BTBN(2) and M = 4:", ["Features", *tasks], chains),
        _figure(grids, gaussians),
    )


def _figure(grids: Mapping[str, _Grid], gaussians: Mapping[str, Mapping[str, Rate]]) -> Figure:
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    for index, (name, grid) in enumerate(grids.items(), 1):
        axes = figure.add_subplot(
            1, len(grids), index, title=name, xlabel="Levels, M", ylabel="Word errors, %"
        )
        for r in ORDERS:
            levels, rates = zip(*((m, rate) for (order, m), rate in grid.items() if order == r), strict=True)
            axes.plot(levels, [rate.percent for rate in rates], "o-", markersize=4, label=f"BTBN({r})")
            axes.fill_between(levels, [rate.low for rate in rates], [rate.high for rate in rates], alpha=0.08)
        for (kind, rate), style in zip(gaussians[name].items(), ("--", ":"), strict=True):
            axes.axhline(rate.percent, color="black", linestyle=style, linewidth=1, label=kind)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), frameon=False, loc="outside right center")
    return figure
