"""The blocking client."""

import weakref
from pathlib import Path
from typing import Self

import grpc
import numpy as np

from thinvoice.audio import open_audio
from thinvoice.encoder import Encoder
from thinvoice.link.dialer import Dialer
from thinvoice.link.policy import LinkPolicy
from thinvoice.link.security import Security
from thinvoice.stream import Stream
from thinvoice_shared import codec, wire
from thinvoice_shared.errors import ModelError
from thinvoice_shared.request import Request
from thinvoice_shared.results import Result
from thinvoice_shared.v1 import recognizer_pb2 as pb
from thinvoice_shared.v1.recognizer_pb2_grpc import RecognizerStub
from thinvoice_shared.wire import ModelInfo


class Client:
    """A server, or a balancer before several, at HOST:PORT. Nothing is sent until the first call.

    with Client("localhost:50051") as client, client.stream(sample_rate=16000) as stream:
        stream.feed(samples)
        stream.finish()
        print([result.text for result in stream])
    """

    def __init__(
        self, address: str, security: Security | None = None, policy: LinkPolicy | None = None
    ) -> None:
        self._dialer = Dialer(address, security or Security(), policy or LinkPolicy())
        self._streams: weakref.WeakSet[Stream] = weakref.WeakSet()

    def models(self) -> list[ModelInfo]:
        """The server's models. The first is its default."""
        channel = self._dialer.take()
        try:
            response = RecognizerStub(channel).ListModels(
                pb.ListModelsRequest(), metadata=self._dialer.metadata, timeout=self._dialer.policy.give_up
            )
        except grpc.RpcError as error:
            channel.close()
            raise self._dialer.explain(error) from None
        self._dialer.reached = True
        self._dialer.give_back(channel)
        return [wire.model_from_message(model) for model in response.models]

    def stream(
        self,
        request: Request | None = None,
        *,
        sample_rate: int | None = None,
        suppress_silence: bool = True,
        profile: codec.Profile | None = None,
    ) -> Stream:
        """Open a stream: of audio at `sample_rate`, or without one of packets.

        It connects in the background. Only the `direct` profile waits, to fetch the model's thresholds,
        unless `profile` brings them.
        """
        request = request or Request()
        profile = profile or self._profile(request)
        encoder = None
        if sample_rate is not None:
            encoder = Encoder(sample_rate, profile, request.timeouts, suppress_silence)
        stream = Stream(self._dialer, request, profile, encoder)
        self._streams.add(stream)
        return stream

    def transcribe(self, path: str | Path, request: Request | None = None) -> list[Result]:
        """The finals of an audio file."""
        with open_audio(path) as audio, self.stream(request, sample_rate=audio.sample_rate) as stream:
            stream.feed_in_background(audio, wait=True)
            return [result for result in stream if result.is_final]

    def close(self) -> None:
        for stream in list(self._streams):
            stream.close()
        self._dialer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _profile(self, request: Request) -> codec.Profile:
        if request.profile != "direct":
            return codec.named_profile(request.profile)
        models = self.models()
        model = next((model for model in models if request.model in ("", model.name)), None)
        if model is None:
            raise ModelError(
                f"the server has no model {request.model!r}, only {', '.join(m.name for m in models)}"
            )
        if not model.direct_thresholds:
            raise ModelError(
                f"model {model.name} does not accept profile direct, only {', '.join(model.profiles)}"
            )
        return codec.DirectProfile(np.array(model.direct_thresholds))
