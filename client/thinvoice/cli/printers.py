"""The output formats of `thinvoice transcribe`. Each prints as early as its format allows."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from thinvoice import transcript
from thinvoice_shared.request import Request
from thinvoice_shared.results import Result

if TYPE_CHECKING:
    from thinvoice.stream import Stream


class Printer:
    """The output for one input."""

    def __init__(self, name: str, request: Request, *, in_batch: bool) -> None:
        self.name = name
        self.request = request
        self.in_batch = in_batch
        self.begin()

    def begin(self) -> None:
        pass

    def result(self, result: Result) -> None:
        raise NotImplementedError

    def end(self, stream: "Stream | None", error: Exception | None) -> None:
        """There is no stream if the input could not be opened."""

    def _json(self, results: Sequence[Result], **more: Any) -> None:
        line = {"file": self.name, **transcript.describe(results), **more}
        if self.request.articulation:
            line["articulation"] = transcript.describe_articulation(results)
        click.echo(json.dumps(line))


class Text(Printer):
    """A line for each matched utterance, with its alternatives after tabs."""

    matched = False

    def result(self, result: Result) -> None:
        if not result.is_final:
            click.echo(f"... {result.text}", err=True)
        elif result.matched:
            self.matched = True
            label = [self.name if self.name.isprintable() else repr(self.name)] if self.in_batch else []
            click.echo("\t".join([*label, *(alternative.text for alternative in result.alternatives)]))

    def end(self, stream: "Stream | None", error: Exception | None) -> None:
        if stream and not (self.matched or error):
            click.echo(
                f"thinvoice: {self.name}: {'no match' if stream.payload_bytes else 'no speech'}", err=True
            )


class Json(Printer):
    """One line for the whole input, even one that failed."""

    def begin(self) -> None:
        self.finals: list[Result] = []

    def result(self, result: Result) -> None:
        if result.is_final:
            self.finals.append(result)

    def end(self, stream: "Stream | None", error: Exception | None) -> None:
        more: dict[str, Any] = {
            "audio_seconds": stream.audio_seconds if stream else 0.0,
            "payload_bytes": stream.payload_bytes if stream else 0,
            "utterances": [transcript.describe_utterance(final) for final in self.finals],
        }
        if stream and stream.dropped:
            more["dropped"] = [{"start": span.start, "end": span.end} for span in stream.dropped]
        if error:
            more["error"] = str(error)
        self._json(self.finals, **more)


class Events(Printer):
    """A line of JSON for each result as it comes, for live input."""

    def result(self, result: Result) -> None:
        self._json([result], is_final=result.is_final, **transcript.describe_utterance(result))


class Srt(Printer):
    count = 0

    def result(self, result: Result) -> None:
        for words in transcript.cues(result) if result.is_final else ():
            self.count += 1
            click.echo(transcript.srt_cue(self.count, words))


class WebVtt(Printer):
    def begin(self) -> None:
        click.echo("WEBVTT\n")

    def result(self, result: Result) -> None:
        for words in transcript.cues(result) if result.is_final else ():
            click.echo(transcript.vtt_cue(words))


PRINTERS: dict[str, type[Printer]] = {"text": Text, "json": Json, "events": Events, "srt": Srt, "vtt": WebVtt}
