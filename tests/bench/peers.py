"""PocketSphinx with its bundled model, and Whisper-tiny, on full audio or behind Codec 2."""

import subprocess
import tempfile
import time
from dataclasses import replace

import numpy as np
import pocketsphinx
from tqdm import tqdm

from thinvoice.audio import resample
from thinvoice_server.language.grammar import parse
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.text import words
from thinvoice_shared.request import Grammar
from thinvoice_train.evaluation import Decoded

RATE = 16000
SETTINGS = {
    "commands": {"bestpath": False},
    "orders": {"bestpath": False, "beam": 1e-80, "pbeam": 1e-80, "wbeam": 1e-60},
    "digits": {"bestpath": False, "wip": 1e-4},
}
"""These beat its stock settings."""
WHISPER = "openai/whisper-tiny"
CODEC2_MODES = {1200: "1200", 700: "700C"}


def to_pcm(samples):
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2").tobytes()


def through_codec2(samples, rate, bit_rate):
    """What Debian's `c2enc` and `c2dec` leave of speech, at 8 kHz."""
    data = to_pcm(resample(samples, rate, 8000)) + bytes(1280)  # two frames flush the codec's delay
    for program in ("c2enc", "c2dec"):
        command = [program, CODEC2_MODES[bit_rate], "-", "-"]
        data = subprocess.run(command, input=data, capture_output=True, check=True).stdout
    return np.frombuffer(data, "<i2") / np.float32(32768), 8000


def load_pocketsphinx(language, source, pronouncer):
    """A decoder for a grammar, an ARPA file or (None) its own dictation, and the parsed grammar if any."""
    settings = {"loglevel": "FATAL", **SETTINGS.get(language, {})}
    if source is None:
        return pocketsphinx.Decoder(**settings), None
    decoder = pocketsphinx.Decoder(lm=None, **settings)
    text = source.read_text(encoding="utf-8-sig")
    grammar = parse(Grammar(text)) if source.suffix == ".jsgf" else None
    for word in grammar.graph.words if grammar else NGram.read_arpa(source).spoken.values():
        if decoder.lookup_word(word) is None:  # it cannot guess a pronunciation, so it gets ours
            decoder.add_word(word, " ".join(pronouncer(word)[0]), update=False)
    if grammar:
        decoder.add_jsgf_string(language, text)
    else:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            print(text.lower(), file=file, flush=True)  # as its dictionary is
            decoder.add_lm_file(language, file.name)
    decoder.activate_search(language)
    return decoder, grammar


def run_pocketsphinx(audio, language, source, pronouncer, codec2=None):
    """Decodes whole utterances. Loading, resampling and the codec are off the clock."""
    decoder, grammar = load_pocketsphinx(language, source, pronouncer)
    decoded = []
    for utterance, samples, rate in tqdm(audio, "PocketSphinx", unit="utterance", disable=None, leave=False):
        if codec2:
            samples, rate = through_codec2(samples, rate, codec2)
        pcm = to_pcm(resample(samples, rate, RATE))
        began = time.thread_time()
        decoder.start_utt()
        decoder.process_raw(pcm, full_utt=True)
        decoder.end_utt()
        hypothesis = decoder.hyp()
        cpu = time.thread_time() - began
        said = words(hypothesis.hypstr) if hypothesis else []
        slots = (
            {name: " ".join(said[first:stop]) for name, first, stop in grammar.tags(said)} if grammar else {}
        )
        decoded.append(Decoded(utterance, tuple(said), slots, cpu))
    return decoded


def run_whisper(audio, codec2=None):
    """Greedy dictation by `openai/whisper-tiny`. It writes numbers and titles its own way, so its own normaliser
    is applied to what was said and to what it heard."""
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    torch.set_num_threads(1)
    processor, model = (
        each.from_pretrained(WHISPER) for each in (WhisperProcessor, WhisperForConditionalGeneration)
    )
    decoded = []
    for utterance, samples, rate in tqdm(audio, "Whisper", unit="utterance", disable=None, leave=False):
        if codec2:
            samples, rate = through_codec2(samples, rate, codec2)
        samples, began = resample(samples, rate, RATE), time.thread_time()
        features = processor(samples, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True)
        most = 14 + 8 * len(samples) // RATE  # it can repeat itself without end
        tokens = model.generate(**features, language="en", task="transcribe", max_length=most)
        texts = " ".join(utterance.words), processor.batch_decode(tokens, skip_special_tokens=True)[0]
        said, heard = (tuple(processor.tokenizer.normalize(text).split()) for text in texts)
        decoded.append(Decoded(replace(utterance, words=said), heard, cpu=time.thread_time() - began))
    return decoded
