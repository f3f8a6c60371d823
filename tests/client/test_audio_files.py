"""Files and pipes as recorders, editors and converters really write them."""

import io
import os
import shutil
import struct
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from thinvoice.audio import PcmDecoder, RawFormat, Resampler, open_audio, read, resample
from thinvoice_shared.errors import InputError, LimitError


def tone(rate=16000, seconds=1.3):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)).astype(np.float32)


def encoded(samples, rate=16000, container="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=container)
    return file.getvalue()


def decoded(data):
    return soundfile.read(io.BytesIO(data), dtype="float32")[0]


@pytest.fixture(params=["file", "pipe"])
def deliver(request, tmp_path):
    """Gives a path, with a misleading name, at which the bytes can be read."""
    path = tmp_path / "café order.raw"

    def write(data):
        if request.param == "file":
            path.write_bytes(data)
            return path
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=[data], daemon=True).start()
        return path

    return write


WAV_SUBTYPES = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW", "IMA_ADPCM"]
OTHERS = [("WAVEX", "PCM_24"), ("RF64", None), ("FLAC", None), ("AIFF", None), ("NIST", None), ("MP3", None)]


@pytest.mark.parametrize(
    ("container", "subtype"),
    [*(("WAV", each) for each in WAV_SUBTYPES), *OTHERS, ("OGG", "VORBIS"), ("OGG", "OPUS")],
)
def test_formats_read_as_libsndfile_reads_them_whole(deliver, container, subtype):
    data = encoded(tone(), 16000, container, subtype)
    samples, rate = read(deliver(data))
    assert (rate, samples.dtype) == (16000, np.float32)
    assert_allclose(samples, decoded(data), atol=1e-6)


@pytest.mark.parametrize(("encoding", "subtype"), [("mulaw", "ULAW"), ("alaw", "ALAW")])
def test_every_g711_code(encoding, subtype):
    codes = bytes(range(256))
    expected, _ = soundfile.read(
        io.BytesIO(codes), format="RAW", subtype=subtype, samplerate=8000, channels=1
    )
    assert_array_equal(PcmDecoder(encoding).feed(codes), expected)


@pytest.mark.parametrize("container", ["WAV", "FLAC"])
@pytest.mark.parametrize(("left", "right", "level"), [(1, 1, 1), (1, 0, 0.5), (0, 1, 0.5), (1, -1, 1)])
def test_stereo_with_a_dead_or_an_inverted_channel(deliver, container, left, right, level):
    data = encoded(np.outer(tone(48000, 0.6), [left, right]), 48000, container, "PCM_24")
    assert_allclose(read(deliver(data))[0], level * tone(48000, 0.6), atol=1e-6)


@pytest.mark.parametrize(
    ("riff_length", "data_length"),
    [
        (0x80000024, 0x80000000),
        (0x7FFFF024, 0x7FFFF000),
        (0xFFFFFFFF, 0xFFFFFFFF),
        (0, 0),
        (36, 0),
        (676, 640),
    ],
)
def test_wrong_lengths_in_a_wav_header_lose_nothing(deliver, riff_length, data_length):
    data = bytearray(encoded(tone()))
    struct.pack_into("<I", data, 4, riff_length)
    struct.pack_into("<I", data, 40, data_length)
    assert_array_equal(read(deliver(data))[0], decoded(encoded(tone())))


def test_tags_around_the_samples_are_not_audio(deliver):
    plain, tag = encoded(tone()), b"LIST" + struct.pack("<I", 7) + b"a title\0"
    body = plain[8:36] + tag + plain[36:] + tag
    assert_array_equal(read(deliver(b"RIFF" + struct.pack("<I", len(body)) + body))[0], decoded(plain))


@pytest.mark.parametrize("tag", [b"", b"ID3\3\0\0\0\0\x20\0" + bytes(4096)], ids=["bare", "tagged"])
def test_an_mp3_of_varying_bit_rate_and_no_stated_length_is_read_to_its_end(deliver, tag):
    loud_then_silent = np.pad(np.random.default_rng(0).normal(0, 0.2, 8000), (0, 40000))
    data = encoded(loud_then_silent, container="MP3")
    without_its_xing_frame = data[data.index(data[:2], 100) :]
    assert 48000 <= len(read(deliver(tag + without_its_xing_frame))[0]) < 51000


def test_a_wav_without_samples_is_empty_audio(deliver):
    assert len(read(deliver(encoded(np.empty(0))))[0]) == 0


def test_a_pipe_yields_audio_while_the_recorder_is_still_writing():
    reading, writing = os.pipe()
    os.write(writing, encoded(tone())[: 44 + 321])
    with open_audio(f"/dev/fd/{reading}") as source:
        assert len(next(iter(source))) == 160
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize("container", ["WAV", "FLAC"])
@pytest.mark.parametrize("redirected", [False, True])
def test_standard_input(tmp_path, container, redirected):
    (path := tmp_path / "audio").write_bytes(encoded(tone(8000), 8000, container))
    program = "from thinvoice.audio import read; samples, rate = read('-'); print(len(samples), rate)"
    with path.open("rb") as file:
        feed = {"stdin": file} if redirected else {"input": file.read()}
        assert subprocess.check_output([sys.executable, "-c", program], **feed) == b"10400 8000\n"


@pytest.mark.skipif(not shutil.which("arecord"), reason="needs arecord, from alsa-utils")
def test_a_real_arecord_pipe():
    command = ["arecord", "-q", "-D", "null", "-f", "S16_LE", "-r", "48000", "-c", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as recorder:
        with open_audio(f"/dev/fd/{recorder.stdout.fileno()}") as source:
            assert source.sample_rate == 48000
            assert len(next(iter(source))) > 0
        recorder.kill()


def test_raw_audio_in_a_stated_format(deliver):
    stereo = np.repeat(tone(8000) * 32768, 2).astype("<i2")
    with open_audio(deliver(stereo.tobytes()), RawFormat.parse("S16_LE:8000:2")) as source:
        assert source.sample_rate == 8000
        assert_allclose(np.concatenate(list(source)), tone(8000), atol=1e-4)


@pytest.mark.parametrize(
    "text", ["", "s16le", "s16le:fast", "s17:8000", "s16le:16", "s16le:8000:0", "u8:8000:1:1"]
)
def test_a_bad_raw_format_is_refused(text):
    with pytest.raises(InputError):
        RawFormat.parse(text)


@pytest.mark.parametrize(
    ("container", "rate", "name"),
    [("WAV", 16000, "WAV"), ("FLAC", 16000, "FLAC"), ("OGG", 16000, "Ogg")]
    + [("MP3", rate, "MP3") for rate in (8000, 16000, 44100)],
)
def test_a_container_in_raw_input_is_named_however_it_is_chunked(container, rate, name):
    decoder = PcmDecoder()
    with pytest.raises(InputError, match=f"this is {name}, not raw"):
        for byte in encoded(tone(rate), rate, container):
            decoder.feed(bytes([byte]))


def test_quiet_samples_that_look_like_an_mp3_header_are_still_samples():
    assert len(PcmDecoder().feed(b"\xff\xfb\x90\x00" + bytes(3996))) == 2000


def test_split_samples_are_kept():
    data = np.random.default_rng(0).bytes(600)
    decoder = PcmDecoder("s24le", channels=2)
    pieces = [decoder.feed(piece) for byte in data for piece in (b"", bytes([byte]))]
    assert_array_equal(np.concatenate(pieces), PcmDecoder("s24le", channels=2).feed(data))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"\0\0\0\x20ftypM4A " + bytes(200), "M4A.*ffmpeg -i"),
        (bytes(1000), "--raw s16le:16000"),
        (b"a shopping list\r\n", "not WAV, FLAC, Ogg or MP3"),
        (encoded(tone())[:30], "cut short"),
        (b"fLaC" + bytes(100), "FLAC file is damaged"),
        (encoded(tone(), container="FLAC")[:-900], "cut short after 1.0 s"),
        (encoded(np.array([0, np.nan]), subtype="FLOAT"), "NaN"),
        (encoded(tone(100), 100), "sample rate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_with_its_cause(deliver, data, message):
    with pytest.raises(InputError, match=f"café order.raw: .*{message}"):
        read(deliver(data))


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        read(tmp_path / "absent")
    with pytest.raises(InputError, match="Is a directory"):
        read(tmp_path)


def test_an_endless_wav_header_is_refused(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(b"RIFF\0\0\0\0WAVE" + bytes(100_000))
    with pytest.raises(LimitError, match="header"):
        read(path)


@pytest.mark.parametrize("container", ["WAV", "AU"])
def test_an_hour_of_audio_takes_bounded_memory(tmp_path, container):
    with (path := tmp_path / "hour").open("wb") as file:
        header = bytearray(encoded(np.empty(0), 8000, container))
        if container == "AU":
            header[8:12] = b"\xff" * 4  # the format's own "length unknown"
        file.write(header)
        file.truncate(len(header) + 3600 * 16000)
    tracemalloc.start()
    with open_audio(path) as source:
        samples = sum(map(len, source))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == 3600 * 8000
    assert peak < 1_000_000


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 44100, 48000])
def test_resampling_keeps_time_and_ignores_chunking(rate):
    whole, resampler = resample(tone(rate, 1), rate, 16000), Resampler(rate, 16000)
    assert_allclose(whole[300:-300], tone(16000, 1)[300:-300], atol=1e-4)
    cuts = np.sort([0, 0, 1, *np.random.default_rng(0).integers(rate, size=200)])
    pieces = [*map(resampler.feed, np.split(tone(rate, 1), cuts)), resampler.finish()]
    assert_array_equal(np.concatenate(pieces), whole)
