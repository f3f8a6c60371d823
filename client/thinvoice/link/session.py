"""One stream of packets, carried by as many calls as it takes.

A call that breaks is replaced by one that starts from the last final received, with that final's token.
Nothing before it is decoded again and nothing after it was delivered, so no final is lost or repeated.

*Progress* is a final, a position beyond any reported before, or an accepted call that *owes* no answer. A
call owes one while the replay window is full and once the client has closed its side. Without progress the
pauses between calls grow, and in the end the session gives up.

One thread runs the calls and sends, and one for each call receives. Callers only ever wait for the lock,
which is not held across network I/O.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import grpc

from thinvoice.link.dialer import Dialer
from thinvoice.link.replay import ReplayBuffer
from thinvoice_shared import transport, wire
from thinvoice_shared.errors import BusyError, LimitError, LinkError, UnknownGrammarError
from thinvoice_shared.frames import Frames, Seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Request
from thinvoice_shared.results import Ending, Result, Span
from thinvoice_shared.v1 import recognizer_pb2 as pb
from thinvoice_shared.v1.recognizer_pb2_grpc import RecognizerStub

log = logging.getLogger("thinvoice")

Event = Result | Exception | None
"""A session's last event is None, or the error that ended it."""

_PACKETS_A_MESSAGE = 8  # about 600 bytes: a message that is cut short is wasted whole
_READ_AHEAD = 128  # unsent packets at which a caller that can wait does so
_SMALL_CONFIG = 256  # bytes; below this, a grammar's hash does not save what a refusal costs
_MOST_FAULTS = 5  # internal errors in a row that show the server, not the link, to be at fault


@dataclass
class _Call:
    outbox: queue.SimpleQueue[pb.StreamingRecognizeRequest | None] = field(default_factory=queue.SimpleQueue)
    sent_until: Frames = 0
    accepted: bool = False
    closed: bool = False
    position: Frames = 0
    failure: Exception | None = None


class Session:
    def __init__(
        self, dialer: Dialer, request: Request, profile_id: str, deliver: Callable[[Event], None]
    ) -> None:
        self.dropped: list[Span] = []
        self.reconnections = 0
        self.accepted = self.resumed_cold = False
        self._dialer, self._policy = dialer, dialer.policy
        self._request, self._profile_id, self._deliver = request, profile_id, deliver
        self._changed = threading.Condition()
        self._buffer = ReplayBuffer(self._policy.buffer)
        self._call = _Call()
        self._token = b""
        self._furthest: Frames = 0
        self._finished = self._over = self._offline = False
        self._note_progress()

        size = wire.request_to_message(request).ByteSize()
        if size > transport.MAX_MESSAGE_BYTES - 65536:  # leaves room for the token
            raise LimitError(f"the grammar has {size:,} bytes; it must stay under 4 MB")
        self._large_grammar = self._by_hash = size > _SMALL_CONFIG
        self._thread = threading.Thread(target=self._run, name="thinvoice-link", daemon=True)
        self._thread.start()

    @property
    def over(self) -> bool:
        """No more results will come."""
        return self._over

    def push(self, packets: Iterable[Packet], *, wait: bool) -> None:
        """With `wait`, keep in step with the link and drop nothing."""
        with self._changed:  # held throughout, so that packets made together share a message
            for packet in packets:
                if wait:
                    self._changed.wait_for(lambda: self._over or self._buffer.unsent < _READ_AHEAD)
                if self._over:
                    return
                self._buffer.add(packet, time.monotonic())
                if not wait:
                    self._shed()
                self._changed.notify_all()

    def finish(self) -> None:
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def cancel(self) -> None:
        with self._changed:
            self._end(None)
        self._thread.join()

    def _shed(self) -> None:
        for span in self._buffer.shed(time.monotonic()):
            if not self._call.failure and span.end_frame <= self._call.position:
                continue  # the server has decoded it
            if self.dropped and self.dropped[-1].end_frame == span.start_frame:
                span = Span(self.dropped.pop().start_frame, span.end_frame)
            else:
                log.warning("the buffer is full: dropping speech from %.2f s", span.start)
            self.dropped.append(span)

    def _end(self, error: Exception | None) -> None:
        if not self._over:
            self._over = True
            self._deliver(error)
            self._changed.notify_all()

    def _note_progress(self) -> None:
        self._progress_at = time.monotonic()
        self._failures = self._faults = 0

    def _time_left(self) -> Seconds:
        return self._progress_at + self._policy.give_up - time.monotonic()

    # The sending thread

    def _run(self) -> None:
        try:
            while not self._over:
                failure = self._attempt()
                with self._changed:
                    if failure and not self._over:
                        self._changed.wait_for(lambda: self._over, self._pause_after(failure))
        except Exception as error:
            with self._changed:
                self._end(error)

    def _attempt(self) -> Exception | None:
        """Run one call to its end."""
        call = _Call()
        config = wire.request_to_message(
            self._request, profile_id=self._profile_id, resume_token=self._token, by_hash=self._by_hash
        )
        call.outbox.put(pb.StreamingRecognizeRequest(config=config))
        with self._changed:
            self._call = call
            self._buffer.rewind()
        channel = self._dialer.take()
        requests = iter(call.outbox.get, None)
        responses = RecognizerStub(channel).StreamingRecognize(requests, metadata=self._dialer.metadata)
        receiver = threading.Thread(target=self._receive, args=(call, responses), daemon=True)
        receiver.start()
        try:
            with self._changed:
                self._send_until_end(call)
                return call.failure
        finally:
            healthy = call.accepted if call.failure is None else self._wants_grammar(call.failure)
            responses.cancel()  # first, or the server would take the outbox's end for the audio's
            call.outbox.put(None)
            receiver.join()
            if healthy:
                self._dialer.give_back(channel)
            else:
                channel.close()

    def _send_until_end(self, call: _Call) -> None:
        while not (self._over or call.failure):
            while packets := self._buffer.take(_PACKETS_A_MESSAGE):
                messages = wire.packets_to_messages(packets, call.sent_until)
                call.outbox.put(pb.StreamingRecognizeRequest(packets=messages))
                call.sent_until = packets[-1].end
                self._changed.notify_all()
            if self._finished and not self._buffer.unsent and not call.closed:
                call.closed = True
                call.outbox.put(None)

            if call.accepted and not (call.closed or self._buffer.window_full):
                self._changed.wait()
                self._progress_at = time.monotonic()
            elif not self._changed.wait(self._time_left()) and self._time_left() <= 0:
                call.failure = LinkError("the server does not answer")

    def _wants_grammar(self, failure: Exception) -> bool:
        return self._by_hash and isinstance(failure, UnknownGrammarError)

    def _pause_after(self, failure: Exception) -> Seconds:
        """How long to wait before the next call. Raises if there is to be none."""
        if self._wants_grammar(failure):
            self._by_hash = False
            return 0.0
        if not (self._policy.reconnect and isinstance(failure, LinkError | BusyError)):
            raise failure
        if not self._dialer.reached and time.monotonic() - self._progress_at >= self._policy.first_contact:
            raise failure
        if self._faults >= _MOST_FAULTS:
            raise LinkError(f"{self._dialer.address} keeps failing on this stream: {failure}")
        if self._time_left() <= 0:
            raise type(failure)(
                f"no progress with {self._dialer.address} for {self._policy.give_up:g} s: {failure}"
            )
        if self._dialer.reached and not self._offline:
            self._offline = True
            log.warning("%s: %s; trying again", self._dialer.address, failure)
        self._failures += 1
        return min(self._policy.pause(self._failures - 1), self._time_left())

    # The receiving thread

    def _receive(self, call: _Call, responses: Iterator[pb.StreamingRecognizeResponse]) -> None:
        failure: Exception | None = None
        try:
            for response in responses:
                with self._changed:
                    self._handle(call, response)
                    self._changed.notify_all()
            if not call.closed:
                raise LinkError("the server ended the call early")
        except grpc.RpcError as error:
            failure = self._dialer.explain(error)
            internal = error.code() in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)
            self._faults = self._faults + 1 if internal else 0
        except Exception as error:
            failure = error
        with self._changed:
            if failure is None:
                self._end(None)
            call.failure = failure
            self._changed.notify_all()

    def _handle(self, call: _Call, response: pb.StreamingRecognizeResponse) -> None:
        if not call.accepted:
            self._accept(call, cold=response.resumed_cold)
        call.position = response.position
        self._buffer.acknowledge(response.position)
        if response.position > self._furthest:
            self._furthest = response.position
            self._note_progress()
        for result in map(wire.result_from_message, response.results):
            if self._over:
                return
            if result.ending is Ending.END_OF_STREAM and not call.closed:
                raise LinkError("the server took a break in the link for the end of the audio")
            self._deliver(result)
            if result.resume:
                self._token = result.resume.token
                self._buffer.release(result.resume.frame)
                self._note_progress()
            if result.ending is Ending.END_OF_STREAM or (result.is_final and self._request.single_utterance):
                self._end(None)

    def _accept(self, call: _Call, *, cold: bool) -> None:
        self.accepted = call.accepted = self._dialer.reached = True
        self._by_hash = self._large_grammar
        if self._offline:
            self._offline = False
            self.reconnections += 1
            log.info("%s: connected again", self._dialer.address)
        if cold:
            self.resumed_cold = True
            log.warning(
                "%s now has another model; decoding goes on from the last final", self._dialer.address
            )
