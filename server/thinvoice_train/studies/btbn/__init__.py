"""The BTBN paper's Figure 1, and what the front ends and codecs cost in the same conditions."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thinvoice_train.evaluation import Rate
from thinvoice_train.studies.btbn.chains import Chain
from thinvoice_train.studies.btbn.conditions import conditions
from thinvoice_train.studies.btbn.systems import System, Task
from thinvoice_train.studies.laboratory import Findings, Laboratory, more_errors, table, word_errors

ORDERS = range(3)
SPEECH = {"Commands": attrgetter("commands"), "AN4": attrgetter("sentences")}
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


_Errors = Mapping[System, Sequence[Rate]]
"""In each condition."""


def study(laboratory: Laboratory) -> Findings:
    levels = (3, 4) if laboratory.toy else range(2, 9)
    tasks = {name: Task(laboratory, name) for name in conditions(laboratory)}
    emissions = GAUSSIANS | {f"BTBN({r}), M = {m}": _btbn(r, m) for r in ORDERS for m in levels}
    systems = emissions | CHAINS
    outcomes = {system: [task.outcome(system) for task in tasks.values()] for system in systems.values()}
    errors = {
        speech: {system: [word_errors(part(each)) for each in own] for system, own in outcomes.items()}
        for speech, part in SPEECH.items()
    }

    def bits(system: System) -> str:
        return f"{rate:,.0f}" if (rate := outcomes[system][0].bit_rate) else "–"

    def more(this: str, that: str) -> list[str]:
        both = zip(outcomes[systems[this]], outcomes[systems[that]], strict=True)
        return [more_errors(a.commands + a.sentences, b.commands + b.sentences) for a, b in both]

    pairs = ([*pair, *more(*pair)] for pair in PAIRS if systems.keys() >= set(pair))
    tables = table(
        "More word errors, in points, over the commands and AN4:", ["With", "Than with", *tasks], pairs
    )
    for speech, own in errors.items():
        tables += table(
            f"{speech}: word errors, %, with the advanced front end:",
            ["Emissions", *tasks],
            ([name, *own[system]] for name, system in emissions.items()),
        )
        tables += table(
            f"{speech}: word errors, %, with BTBN(2) and M = 4. Bit rates are over all the well-matched speech:",
            ["Front end and codec", "bit/s", *tasks],
            ([name, bits(system), *own[system]] for name, system in CHAINS.items()),
        )
    return Findings(tables, _figure(list(tasks), levels, errors))


def _btbn(order: int, levels: int) -> System:
    return System(Chain("advanced", "direct", levels), order=order)


def _figure(titles: Sequence[str], levels: Sequence[int], errors: Mapping[str, _Errors]) -> Figure:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    panels = figure.subplots(len(errors), len(titles), sharex=True, sharey="row")
    for row, (speech, own) in zip(panels, errors.items(), strict=True):
        row[0].set_ylabel(f"{speech}: word errors, %")
        for column, axes in enumerate(row):
            _draw(axes, levels, {system: rates[column] for system, rates in own.items()})
    for top, bottom, title in zip(panels[0], panels[-1], titles, strict=True):
        top.set_title(title)
        bottom.set(xlabel="Levels, M", xticks=levels)
    figure.legend(*axes.get_legend_handles_labels(), frameon=False, loc="outside right center")
    return figure


def _draw(axes: Axes, levels: Sequence[int], errors: Mapping[System, Rate]) -> None:
    for r in ORDERS:
        rates = [errors[_btbn(r, m)] for m in levels]
        axes.plot(levels, [rate.percent for rate in rates], "o-", markersize=4, label=f"BTBN({r})")
        axes.fill_between(levels, [rate.low for rate in rates], [rate.high for rate in rates], alpha=0.08)
    for (name, system), style in zip(GAUSSIANS.items(), ("--", ":"), strict=True):
        axes.axhline(errors[system].percent, color="black", linestyle=style, linewidth=1, label=name)
    axes.spines[["top", "right"]].set_visible(False)
