"""Audio in: files, pipes and microphones, as mono float32 samples on the ±1 scale."""

from thinvoice.audio.files import open_audio, read
from thinvoice.audio.microphone import Microphone
from thinvoice.audio.pcm import PcmDecoder, RawFormat
from thinvoice.audio.resampling import Resampler, resample
from thinvoice.audio.source import AudioSource

__all__ = [
    "AudioSource",
    "Microphone",
    "PcmDecoder",
    "RawFormat",
    "Resampler",
    "open_audio",
    "read",
    "resample",
]
