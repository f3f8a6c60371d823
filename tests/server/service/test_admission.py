"""Admission, on a clock that the test moves."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from thinvoice_server.service import admission
from thinvoice_server.service.admission import Admission, Kind
from thinvoice_shared.errors import BusyError


class Worker(ExitStack):
    """Its streams cost 1% of its time when they speak, and it admits up to 50.5%."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.now = self.cpu = 0.0
        clock = SimpleNamespace(monotonic=lambda: self.now, process_time=lambda: self.cpu)
        monkeypatch.setattr(admission, "time", clock)
        self.kind = Kind(frame_cost=100e-6)
        self.admission = Admission([self.kind], 0.505)

    def wave(self):
        """How many of a thousand arrivals get in."""
        before = self.kind.streams
        with pytest.raises(BusyError):
            for _ in range(1000):
                self.enter_context(self.admission.admit(self.kind))
        return self.kind.streams - before

    def run(self, seconds, *, each=0.0, uploads=0.0, other=0.0):
        for _ in range(seconds):
            self.kind.observe(each * self.kind.streams, round(each * self.kind.streams / 100e-6))
            self.admission.record_batch(each * self.kind.streams, each * self.kind.streams, live=True)
            self.admission.record_batch(uploads, uploads, live=False)
            self.now += 1
            self.cpu += each * self.kind.streams + uploads + other
            self.admission.measure()


@pytest.fixture
def worker(monkeypatch):
    with Worker(monkeypatch) as worker:
        yield worker


def test_a_wave_is_cut_off_before_any_of_it_is_measured(worker):
    assert worker.wave() == 50
    worker.run(30, each=0.01)
    assert worker.wave() == 0


def test_quiet_streams_make_room_and_uploads_take_none(worker):
    worker.wave()
    worker.run(60, each=0.002, uploads=0.9)
    assert worker.wave() == pytest.approx(80, abs=1)


def test_a_turnover_of_short_calls_is_charged_what_it_costs(worker):
    for _ in range(60):
        worker.close()
        for _ in range(40):
            worker.enter_context(worker.admission.admit(worker.kind))
        worker.run(1, each=0.004)
    assert worker.admission.load() == pytest.approx(40 * 0.004)


def test_time_outside_decoding_counts(worker):
    worker.run(60, other=0.2)
    assert worker.wave() == 30


def test_the_price_follows_the_measured_cost(worker):
    for _ in range(100):
        worker.kind.observe(spent=500 * 200e-6, frames=500)
    assert worker.kind.frame_cost == pytest.approx(200e-6)


def test_streams_that_leave_free_their_share_at_once(worker):
    worker.wave()
    worker.run(2, each=0.01)
    worker.close()
    assert worker.admission.load() == pytest.approx(0)


def test_an_empty_worker_takes_a_stream_of_any_price(worker):
    worker.kind.frame_cost = 1.0
    assert worker.wave() == 1
