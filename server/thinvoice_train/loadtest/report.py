"""Trials as a table, as JSON and as a plot."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from thinvoice_shared.frames import Seconds
from thinvoice_train.loadtest.trial import Trial

HEADING = (
    "                        last packet to final, ms  speech end  ------- server -------  ---- bit/s ---\n"
    "streams refused  failed     p50     p95     p99      p95, ms   cores CPU/audio    MB      up    down"
)


def _cell(value: float | None, style: str, scale: float = 1.0, width: int = 8) -> str:
    return ("-" if value is None else format(value * scale, style)).rjust(width)


def row(trial: Trial) -> str:
    latency, speech = trial.latency, trial.speech_latency
    return "".join([
        f"{trial.streams:7}{trial.refused:8}{trial.failed:8}",
        *(_cell(getattr(latency, name, None), ".0f", 1000) for name in ("p50", "p95", "p99")),
        _cell(speech.p95 if speech else None, ".0f", 1000, width=13),
        _cell(trial.server_cores, ".2f"),
        _cell(trial.server_cpu_per_audio_second, ".4f", width=10),
        _cell(trial.server_memory_bytes, ".0f", 1e-6, width=6),
        _cell(trial.bits_up, ".0f"),
        _cell(trial.bits_down, ".0f"),
    ])  # fmt: skip


def warnings(trial: Trial) -> list[str]:
    found = []
    if trial.failed:
        endings = ", ".join(f"{count} {name}" for name, count in trial.endings.items())
        found.append(f"streams ended {endings}; WRONG means finals that differ from the solo decode")
    if trial.latency is None and not trial.failed:
        found.append("no final came in the time measured: give more --seconds, or audio with speech")
    if trial.generator_bound:
        found.append(
            f"the generator is a bottleneck: it used {trial.generator_cores:.0%} of a core and sent up to "
            f"{trial.generator_lateness * 1000:.0f} ms late. Give it a core or a machine of its own"
        )
    return found


def as_json(trial: Trial) -> dict[str, object]:
    return asdict(trial) | {name: getattr(trial, name) for name in ("refused", "failed", "generator_bound")}


def plot(trials: Sequence[Trial], p99: Seconds, path: Path) -> None:
    from matplotlib.figure import Figure

    trials = sorted(trials, key=lambda trial: trial.streams)
    figure = Figure(figsize=(7, 6), layout="constrained")
    latency, shares = figure.subplots(2, sharex=True, height_ratios=[3, 2])

    timed = [trial for trial in trials if trial.latency]
    for name in ("p50", "p95", "p99"):
        milliseconds = [1000 * getattr(trial.latency, name) for trial in timed]
        latency.plot([trial.streams for trial in timed], milliseconds, "o-", label=name)
    latency.axhline(1000 * p99, color="grey", linestyle=":", label="p99 allowed")
    latency.set(ylabel="Last packet to final, ms", ylim=(0, None))

    streams = [trial.streams for trial in trials]
    refused = [100 * trial.refused / sum(trial.endings.values()) for trial in trials]
    shares.plot(streams, refused, "o-", color="C3", label="streams refused")
    shares.plot(
        streams, [100 * trial.generator_cores for trial in trials], "o-", color="C7", label="generator CPU"
    )
    if cores := [100 * trial.server_cores for trial in trials if trial.server_cores is not None]:
        shares.plot(streams, cores, "o-", color="C4", label="server CPU")
    shares.set(xlabel="Live streams", ylabel="% of streams, or of a core", xlim=(0, None))
    for axes in (latency, shares):
        axes.legend()
    figure.savefig(path, dpi=120)
