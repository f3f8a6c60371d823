"""The BTBN paper's Figure 1, and what the front ends and codecs cost in the same conditions."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from thinvoice_train.evaluation import Rate
from thinvoice_train.studies.btbn.chains import Chain
from thinvoice_train.studies.btbn.conditions import conditions
from thinvoice_train.studies.btbn.systems import System, Task
from thinvoice_train.studies.laboratory import Findings, Laboratory, more_errors, table, word_errors

ORDERS = range(3)
GAUSSIANS = {
    "Diagonal Gaussians": System(Chain("advanced"), "diagonal"),
    "Full Gaussians": System(Chain("advanced"), "full"),
}
CHAINS = {
    "Basic, `direct`": System(Chain("basic", "direct")),
    "Advanced, `direct`": System(Chain("advanced", "direct")),
    "Advanced, split VQ": System(Chain("advanced", "split VQ")),
    "Wideband, unquantised": System(Chain("wideband")),
    "Wideband, split VQ": System(Chain("wideband", "split VQ")),
    "Wideband, `standard`": System(Chain("wideband", "standard")),
    "Wideband, `low`": System(Chain("wideband", "low")),
}
PAIRS = [
    *((name, "BTBN(2), M = 4") for name in (*GAUSSIANS, "BTBN(0), M = 4", "BTBN(1), M = 4")),
    *((f"BTBN(2), M = {m}", "BTBN(2), M = 4") for m in (2, 3, 8)),
    ("Basic, `direct`", "Advanced, `direct`"),
    ("Advanced, split VQ", "Wideband, split VQ"),
    *((f"Wideband, {codec}", "Wideband, unquantised") for codec in ("split VQ", "`standard`", "`low`")),
    ("Wideband, `standard`", "Wideband, split VQ"),
]


def study(laboratory: Laboratory) -> Findings:
    levels = (3, 4) if laboratory.toy else range(2, 9)
    tasks = {name: Task(laboratory, name) for name in conditions(laboratory)}
    emissions = GAUSSIANS | {f"BTBN({r}), M = {m}": _btbn(r, m) for r in ORDERS for m in levels}
    systems = emissions | CHAINS
    outcomes = {name: [task.outcome(system) for task in tasks.values()] for name, system in systems.items()}
    errors = {systems[name]: [word_errors(each.decoded) for each in own] for name, own in outcomes.items()}

    def chain_row(name: str) -> list[object]:
        bit_rate = outcomes[name][0].bit_rate
        return [name, f"{bit_rate:,.0f}" if bit_rate else "–", *errors[systems[name]]]

    def pair_row(this: str, that: str) -> list[str]:
        both = zip(outcomes[this], outcomes[that], strict=True)
        return [this, that, *(more_errors(one.decoded, other.decoded) for one, other in both)]

    tables = [
        table(
            "Word errors, %, with the advanced front end:",
            ["Emissions", *tasks],
            ([name, *errors[system]] for name, system in emissions.items()),
        ),
        table(
            "Word errors, %, with BTBN(2) and M = 4. Bit rates are of the well-matched speech:",
            ["Front end and codec", "bit/s", *tasks],
            map(chain_row, CHAINS),
        ),
        table(
            "More word errors, in points:",
            ["With", "Than with", *tasks],
            (pair_row(*pair) for pair in PAIRS if systems.keys() >= set(pair)),
        ),
    ]
    return Findings("".join(tables), _figure(list(tasks), levels, errors))


def _btbn(order: int, levels: int) -> System:
    return System(Chain("advanced", "direct", levels), order=order)


def _figure(titles: Sequence[str], levels: Sequence[int], errors: Mapping[System, Sequence[Rate]]) -> Figure:
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, len(titles))):
        axes.set(title=titles[column], xlabel="Levels, M", ylabel="Word errors, %", xticks=levels)
        for r in ORDERS:
            rates = [errors[_btbn(r, m)][column] for m in levels]
            axes.plot(levels, [rate.percent for rate in rates], "o-", markersize=4, label=f"BTBN({r})")
            axes.fill_between(levels, [rate.low for rate in rates], [rate.high for rate in rates], alpha=0.08)
        for (name, system), style in zip(GAUSSIANS.items(), ("--", ":"), strict=True):
            axes.axhline(
                errors[system][column].percent, color="black", linestyle=style, linewidth=1, label=name
            )
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), frameon=False, loc="outside right center")
    return figure
