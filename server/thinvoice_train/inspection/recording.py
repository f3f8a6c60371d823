"""A recording as the server meets it: the features that arrive, the words, and the six tracks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thinvoice import packet_file
from thinvoice.audio import open_audio
from thinvoice.cli.exits import report
from thinvoice.encoder import Encoder
from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.model import Model
from thinvoice_server.recognition import recognise
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.codec import STATICS, Profile
from thinvoice_shared.errors import InputError, ModelError
from thinvoice_shared.frames import Frames, to_seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Grammar, Request
from thinvoice_shared.results import Result, Span, Word

_INCHES_A_SECOND = 2.2


@dataclass(frozen=True)
class Excerpt:
    span: Span
    profile: Profile
    packets: Sequence[Packet]
    results: Sequence[Result]
    is_cut_short: bool

    @classmethod
    def of(
        cls,
        path: Path,
        start: Frames,
        end: Frames,
        model: Model,
        grammar: Grammar | None,
        profile: str | None,
    ) -> "Excerpt":
        """Of audio or of a packet file, widened to whole packets."""
        codec, stream = _packets(path, model, profile)
        reached = list(takewhile(lambda packet: packet.frame_offset <= end, stream))
        packets = [packet for packet in reached if packet.end > start and packet.frame_offset < end]
        if not packets:
            length = to_seconds(reached[-1].end if reached else 0)
            raise InputError(
                f"{path} lasts {length:.2f} s, so there is nothing from {to_seconds(start):g} s on"
            )
        request = Request(profile=codec.name, articulation=model.articulation is not None)
        results = recognise(model, compile_language(model, grammar), request, packets)
        span = Span(start, min(end, packets[-1].end))
        return cls(span, codec, packets, results, reached[-1].end > end)

    @property
    def words(self) -> list[Word]:
        return [word for result in self.results if result.matched for word in result.alternatives[0].words]

    def describe(self) -> Iterator[str]:
        sent = [packet for packet in self.packets if packet.payload]
        seconds, size = to_seconds(sum(each.frames for each in sent)), sum(len(each.payload) for each in sent)
        yield (
            f"{self.span.start:.2f} to {self.span.end:.2f} s: {seconds:.2f} s sent as speech, in {len(sent)} "
            f"packets of the {self.profile.name} profile, {size:,} bytes"
        )
        for word in self.words:
            yield f"{word.start:8.2f} {word.end:8.2f}  {word.confidence:.2f}  {word.word}"
        if not self.words:
            yield "(no match)"

    def draw(self, title: str, *, tracks: bool) -> Figure:
        heights = [9, 3, *(len(values) for values in FEATURES.values() if tracks)]
        width = max(7, 2 + _INCHES_A_SECOND * (self.span.end - self.span.start))
        figure = Figure(figsize=(width, 1.2 + 0.19 * sum(heights)), layout="constrained")
        panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        self._draw_features(panels[0])
        self._draw_words(panels[1])
        for index, (axes, feature) in enumerate(zip(panels[2:], FEATURES, strict=False)):
            self._draw_track(axes, feature, f"C{index}")
        for axes, name in zip(panels, ["features", "words", *FEATURES], strict=False):
            axes.set_ylabel(name, rotation=0, ha="right", va="center", weight="bold")
            axes.tick_params(axis="y", labelsize=8, length=0)
        panels[0].set_title(title, loc="left", parse_math=False)
        panels[-1].set(xlim=(self.span.start, self.span.end), xlabel="seconds")
        figure.align_ylabels()
        return figure

    def _draw_features(self, axes: Axes) -> None:
        """Each static in its own standard deviations. What was not sent stays grey."""
        axes.set(facecolor="0.85", ylim=(-0.5, STATICS - 0.5))
        axes.set_yticks([0, 5, STATICS - 1], ["c1", "c6", "energy"])
        sent = [packet for packet in self.packets if packet.payload]
        if sent:
            first = sent[0].frame_offset
            image = np.full((sent[-1].end - first, STATICS), np.nan)
            for packet in sent:
                statics = self.profile.decode(packet.payload)[:, :STATICS]
                image[packet.frame_offset - first : packet.end - first] = statics
            image = (image - np.nanmean(image, axis=0)) / (np.nanstd(image, axis=0) + 1e-6)
            extent = to_seconds(first), to_seconds(sent[-1].end), -0.5, STATICS - 0.5
            axes.imshow(
                image.T,
                "RdBu_r",
                aspect="auto",
                interpolation="nearest",
                vmin=-3,
                vmax=3,
                origin="lower",
                extent=extent,
            )

    def _draw_words(self, axes: Axes) -> None:
        axes.set(ylim=(0, 1), yticks=[])
        for word in self.words:
            axes.axvspan(word.start, word.end, facecolor="0.93", edgecolor="0.5")
            fits = word.end - word.start >= 0.035 * max(4, len(word.word))
            label = f"{word.word}\n{word.confidence:.2f}" if fits else word.word
            axes.text(
                (word.start + word.end) / 2, 0.5, label, ha="center", va="center", size=8, clip_on=True,
                parse_math=False, rotation=0 if fits else 90,
            )  # fmt: skip

    def _draw_track(self, axes: Axes, feature: str, colour: str) -> None:
        values = FEATURES[feature]
        gestures = [each for result in self.results for each in result.articulation.get(feature, ())]
        for row, value in enumerate(values):
            bars = [(each.start, each.end - each.start) for each in gestures if each.value == value]
            axes.broken_barh(bars, (row - 0.4, 0.8), color=colour if row else "0.7", linewidth=0)
        for edge in {time for word in self.words for time in (word.start, word.end)}:
            axes.axvline(edge, color="0.8", linewidth=0.6, zorder=0)
        axes.set_yticks(range(len(values)), values)
        axes.set_ylim(-0.6, len(values) - 0.4)
        axes.grid(axis="y", alpha=0.15)


def _packets(path: Path, model: Model, profile: str | None) -> tuple[Profile, Iterator[Packet]]:
    if not packet_file.is_packet_file(path):
        codec = model.codec(profile or model.profiles[0])
        return codec, _encoded(path, codec)
    stored = packet_file.read(path)
    if profile not in (None, stored.profile.name):
        raise InputError(f"{path} was encoded with the {stored.profile.name} profile; leave --profile out")
    if model.codec(stored.profile.name).id != stored.profile.id:
        raise ModelError(f"{path} was encoded for another model than {model.name!r}")
    for warning in stored.warnings:
        report(warning)
    return stored.profile, iter(stored.packets)


def _encoded(path: Path, profile: Profile) -> Iterator[Packet]:
    with open_audio(path) as source:
        yield from Encoder(source.sample_rate, profile).encode(source)
