"""`thinvoice encode`."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from thinvoice.cli.exits import report
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.frames import to_seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Request

if TYPE_CHECKING:
    from thinvoice.audio import AudioSource
    from thinvoice.encoder import Encoder


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--mic", is_flag=True, help="Listen to the microphone until Ctrl-C.")
@click.option("--device", metavar="NAME", help="Which microphone, by number or part of its name.")
@click.option("--raw", metavar="ENCODING:RATE[:CHANNELS]", help="The input has no header, e.g. s16le:16000.")
@click.option("-o", "--out", metavar="FILE", help="- is standard output.  [default: the input, as .tvp]")
@click.option("--force", is_flag=True, help="Overwrite an existing file.")
@click.option("--profile", default=Request.profile, show_default=True, help="Codec profile: standard or low.")
@click.option("--keep-silence", is_flag=True, help="Store every frame, speech or not.")
def encode(
    *,
    files: tuple[str, ...],
    mic: bool,
    device: str | None,
    raw: str | None,
    out: str | None,
    force: bool,
    profile: str,
    keep_silence: bool,
) -> None:
    """Store speech as packets, for `transcribe` to read later.

    A FILE is audio, or - for standard input. Live audio goes to standard output unless --out names a file.
    A bad input is reported, the others go on, and the exit status is 1.
    """
    if bool(files) == mic:
        raise click.UsageError("give files, or - for standard input, or --mic")
    if out and len(files) > 1:
        raise click.UsageError("--out takes one input; without it each is stored beside its audio")
    # Imported late, so that the help is quick.
    from thinvoice import packet_file
    from thinvoice.audio import Microphone, RawFormat, open_audio
    from thinvoice.encoder import Encoder
    from thinvoice_shared.codec import named_profile

    codec, raw_format = named_profile(profile), RawFormat.parse(raw) if raw else None
    failed = False
    for name in files or ["-"]:
        try:
            if name != "-" and packet_file.is_packet_file(name):
                raise InputError(f"{name}: holds packets already")
            with Microphone(device) if mic else open_audio(name, raw_format) as audio:
                encoder = Encoder(audio.sample_rate, codec, suppress_silence=not keep_silence)
                target = out or (name if name == "-" else str(Path(name).with_suffix(packet_file.SUFFIX)))
                faults: list[Exception] = []
                with _create(target, name, force) as file, _interrupt_ends(live=name == "-") as interrupts:
                    size = packet_file.write(file, codec, _packets(audio, encoder, interrupts, faults))
                if target != "-":
                    report(f"{target}: {to_seconds(encoder.position):.1f} s of audio in {size:,} bytes")
                if isinstance(audio, Microphone) and audio.overruns:
                    raise InputError(f"capture overran, losing {audio.dropped_seconds:.2f} s")
                if faults:
                    raise faults[0]
        except BrokenPipeError:
            raise
        except (InputError, LimitError, OSError) as error:
            report(error)
            failed = True
    if failed:
        raise click.exceptions.Exit(1)


def _create(target: str, source: str, force: bool) -> contextlib.AbstractContextManager[BinaryIO]:
    if target == "-":
        if sys.stdout.isatty():
            raise click.UsageError("packets are binary: give --out FILE, or redirect standard output")
        return contextlib.nullcontext(sys.stdout.buffer)
    path = Path(target)
    if path.is_file():
        if source != "-" and path.samefile(source):
            raise InputError(f"{target}: the output would overwrite the input")
        if not force:
            raise InputError(f"{target}: exists already; --force overwrites it")
    return path.open("wb")


@contextlib.contextmanager
def _interrupt_ends(*, live: bool) -> Iterator[list[int]]:
    """On live audio a first Ctrl-C or SIGTERM is only noted, so that the file is finished."""
    noted: list[int] = []
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if live}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        noted.append(number)
        restore()

    for number in previous:
        signal.signal(number, note)
    try:
        yield noted
    finally:
        restore()


def _packets(
    audio: "AudioSource", encoder: "Encoder", interrupts: list[int], faults: list[Exception]
) -> Iterator[Packet]:
    """If the audio breaks off, the cause goes to `faults`, and what came before is still encoded."""
    try:
        for chunk in audio:
            yield from encoder.feed(chunk)
            if interrupts:
                break
    except (InputError, OSError) as error:
        faults.append(error)
    yield from encoder.finish()
