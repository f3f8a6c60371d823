"""The microphone against a stand-in for a USB device, and against PortAudio on ALSA's null device."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from thinvoice.audio import Microphone
from thinvoice_shared.errors import InputError


class UsbDevice:
    """Plays the part of the sounddevice module. It claims 44.1 kHz, but opens at 48 kHz stereo alone."""

    class PortAudioError(Exception):
        pass

    channels = 2
    closed = False

    def query_devices(self, device, kind):
        if device not in (None, 3):
            raise ValueError(f"No input device matching {device!r}")
        return {"name": "USB microphone", "default_samplerate": 44100.0, "max_input_channels": 2}

    def InputStream(self, samplerate, channels, blocksize, callback, finished_callback, **settings):
        if (samplerate, channels) != (48000, 2):
            raise self.PortAudioError("Invalid sample rate")
        self.buffer = np.zeros((blocksize, 2), np.float32)  # reused, as PortAudio's is
        self.callback, self.unplug = callback, finished_callback
        return self

    def start(self):
        pass

    def close(self):
        self.closed = True

    def hear(self, *levels, overflow=False):
        """One block at each level, on the right channel alone."""
        for level in levels:
            self.buffer[:, 1] = level
            self.callback(self.buffer, len(self.buffer), None, SimpleNamespace(input_overflow=overflow))


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", device := UsbDevice())
    return device


def test_a_48_khz_stereo_only_device(device):
    with Microphone("3") as microphone:
        device.hear(0.5, 1)
        microphone.stop()
        assert microphone.sample_rate == 48000
        assert_array_equal(np.concatenate(list(microphone)), np.repeat([0.25, 0.5], 2400))
        assert microphone.overruns == 0
    assert device.closed


def test_a_stalled_reader_never_blocks_capture_and_each_gap_is_counted(device):
    with Microphone(buffer=0.1) as microphone:
        device.hear(1, 1, 0, 0, 0)
        assert (microphone.overruns, microphone.dropped_seconds) == (1, pytest.approx(0.15))
        chunks = iter(microphone)
        assert [next(chunks)[0], next(chunks)[0]] == [0.5, 0.5]
        device.hear(0.5, overflow=True)
        assert next(chunks)[0] == 0.25
        assert microphone.overruns == 2


def test_unplugging_is_an_error_after_the_audio_so_far(device):
    with Microphone() as microphone:
        device.hear(1)
        device.unplug()
        chunks = iter(microphone)
        assert len(next(chunks)) == 2400
        with pytest.raises(InputError, match="USB microphone stopped"):
            next(chunks)


def test_an_unknown_device_is_named(device):
    with pytest.raises(InputError, match=r"'headset'.*lists devices"):
        Microphone("headset")


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    with pytest.raises(InputError, match="pip install sounddevice"):
        Microphone()


@pytest.mark.slow
def test_portaudio_on_the_null_device(tmp_path):
    if sys.platform != "linux" or subprocess.run([sys.executable, "-c", "import sounddevice"]).returncode:
        pytest.skip("needs ALSA and PortAudio (libportaudio2)")
    (tmp_path / ".asoundrc").write_text(
        'pcm.silent { type file slave.pcm { type null } file "/dev/null" infile "/dev/zero" }'
    )
    program = """if True:
        import time
        from thinvoice.audio import Microphone
        with Microphone("silent", buffer=0.5) as microphone:
            while not microphone.overruns:  # the null device has no clock, so it soon fills the buffer
                time.sleep(0.01)
            microphone.stop()
            print(sum(map(len, microphone)) / microphone.sample_rate)
    """
    environment = {**os.environ, "HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, timeout=30) == b"0.5\n"
