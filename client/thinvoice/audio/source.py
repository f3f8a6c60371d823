"""What files, pipes and microphones have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

from thinvoice.audio.samples import Samples


class AudioSource(ABC):
    """Audio that is read once, in order.

    with open_audio("order.wav") as source:
        seconds = sum(len(chunk) for chunk in source) / source.sample_rate
    """

    name: str  # for messages
    sample_rate: int

    @abstractmethod
    def __iter__(self) -> Iterator[Samples]:
        """Mono chunks: half a second of a file, or whatever a live source has delivered."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
