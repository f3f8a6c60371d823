"""Errors against bit rate, from the measurements that `compare --json` saved.

python -m tests.bench.plot PICTURE.svg MEASUREMENTS.json...
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from tests.bench.rows import ROWS
from thinvoice_train.evaluation.summary import RATES

TICKS = {500: "0.5", 1200: "1.2", 4800: "4.8", 32000: "32", 256000: "256\n(full audio)"}


def plot(measurements, path):
    measured = {each["row"] for each in measurements}
    rows = [row for row in ROWS if row.across_bit_rates and row.name in measured]
    figure = Figure(figsize=(3.6 * max(1, len(rows)), 3.3), layout="constrained")
    families = list(dict.fromkeys(each["family"] for each in measurements))
    for index, row in enumerate(rows, 1):
        axes = figure.add_subplot(1, len(rows), index, xscale="log", xlim=(350, 500000))
        for colour, family in enumerate(families):
            own = [each for each in measurements if (each["row"], each["family"]) == (row.name, family)]
            if own:
                rates, percent, low, high = zip(
                    *sorted((each["bit_rate"], each["percent"], each["low"], each["high"]) for each in own),
                    strict=True,
                )
                axes.plot(rates, percent, "o-", color=f"C{colour}", label=family)
                axes.vlines(rates, low, high, color=f"C{colour}", linewidth=1)
        axes.set(title=row.name, xlabel="kbit/s", ylabel=f"{RATES[row.measure]}, %", ylim=(0, None))
        axes.set_xticks(list(TICKS), list(TICKS.values()))
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, fontsize="small")
    figure.savefig(path, dpi=150)


if __name__ == "__main__":
    picture, *files = map(Path, sys.argv[1:])
    plot([each for file in files for each in json.loads(file.read_text())], picture)
