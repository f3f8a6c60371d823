"""`thinvoice encode`."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from thinvoice.cli.exits import report
from thinvoice.cli.interrupts import first_interrupt
from thinvoice.cli.options import Inputs, input_options
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.frames import to_seconds
from thinvoice_shared.request import Request

if TYPE_CHECKING:
    from thinvoice.audio import AudioSource
    from thinvoice.audio.samples import Samples


@click.command()
@input_options
@click.option("-o", "--out", metavar="FILE", help="- is standard output.  [default: the input, as .tvp]")
@click.option("--force", is_flag=True, help="Overwrite an existing file.")
@click.option("--profile", default=Request.profile, show_default=True, help="Codec profile: standard or low.")
@click.option("--keep-silence", is_flag=True, help="Store every frame, speech or not.")
def encode(
    *,
    inputs: Inputs,
    out: str | None,
    force: bool,
    profile: str,
    keep_silence: bool,
) -> None:
    """Store speech as packets, for `transcribe` to read later.

    A FILE is audio, or - for standard input. Live audio goes to standard output unless --out names a file.
    A bad input is reported, the others go on, and the exit status is 1.
    """
    if out and len(inputs.files) > 1:
        raise click.UsageError("--out takes one input; without it each is stored beside its audio")
    # Imported late, so that the help is quick.
    from thinvoice import packet_file
    from thinvoice.audio import Microphone, open_audio
    from thinvoice.encoder import Encoder
    from thinvoice_shared.codec import named_profile

    codec, raw_format = named_profile(profile), inputs.raw_format()
    failed = False
    for name in inputs.files or ["-"]:
        try:
            if name != "-" and packet_file.is_packet_file(name):
                raise InputError(f"{name}: holds packets already")
            with Microphone(inputs.device) if inputs.mic else open_audio(name, raw_format) as audio:
                encoder = Encoder(audio.sample_rate, codec, suppress_silence=not keep_silence)
                target = out or (name if name == "-" else str(Path(name).with_suffix(packet_file.SUFFIX)))
                faults: list[Exception] = []
                with _create(target, name, force) as file:
                    packets = encoder.encode(_until_stopped(audio, faults, live=name == "-"))
                    size = packet_file.write(file, codec, packets)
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


def _until_stopped(audio: "AudioSource", faults: list[Exception], *, live: bool) -> Iterator["Samples"]:
    """A signal ends live audio. If the audio breaks off, the cause goes to `faults`: what came before is kept."""
    stopped = threading.Event()
    with first_interrupt(stopped.set) if live else contextlib.nullcontext():
        try:
            for chunk in audio:
                yield chunk
                if stopped.is_set():
                    return
        except (InputError, OSError) as error:
            faults.append(error)
