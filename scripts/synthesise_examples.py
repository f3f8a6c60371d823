"""Make examples/audio with a speech synthesiser: Piper's voice en_US-ljspeech-medium.

Needs `pip install piper-tts huggingface_hub soundfile soxr`. Piper draws random numbers, so each run sounds a
little different.
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

FOLDER = Path(__file__).resolve().parent.parent / "examples" / "audio"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
RATE = 16000
EDGE, PAUSE = 0.3, 1.6  # seconds around the speech, and between utterances
ROOM_NOISE = 3e-4  # about 50 dB below the speech: no microphone gives digital silence

RECORDINGS = {
    "commands": ["Yes.", "Left.", "Stop."],
    "digits": ["Four, one, five, nine, two."],
    "rover": ["Go left three."],
    "home": ["Turn on the kitchen light."],
    "dictation": ["The old man walked down to the river in the morning."],
}


def speak(voice: PiperVoice, text: str) -> np.ndarray:
    chunks = voice.synthesize(text, SynthesisConfig(length_scale=1.1, volume=0.4))
    samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
    return soxr.resample(samples, voice.config.sample_rate, RATE)


def main() -> None:
    model, config = (hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, VOICE + ".json"))
    voice = PiperVoice.load(model, config)
    edge, pause = np.zeros(round(EDGE * RATE)), np.zeros(round(PAUSE * RATE))
    for name, sentences in RECORDINGS.items():
        parts = [part for sentence in sentences for part in (pause, speak(voice, sentence))]
        samples = np.concatenate([edge, *parts[1:], edge])
        samples += np.random.default_rng(0).normal(0, ROOM_NOISE, len(samples))
        soundfile.write(FOLDER / f"{name}.flac", samples, RATE, "PCM_16", compression_level=1.0)


if __name__ == "__main__":
    main()
