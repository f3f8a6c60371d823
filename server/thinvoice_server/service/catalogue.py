"""The models that a server offers. A request picks one by name, and can never name a path."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from thinvoice_server import recognition
from thinvoice_server.model import DEFAULT_MODEL, Model
from thinvoice_server.search.compiler import Language, compile_language
from thinvoice_shared.errors import ModelError
from thinvoice_shared.wire import ModelInfo


@dataclass(eq=False)
class Offer:
    source: str
    model: Model

    @functools.cached_property
    def own_language(self) -> Language:
        return compile_language(self.model, None)

    @property
    def info(self) -> ModelInfo:
        thresholds = self.model.direct_thresholds
        rows = () if thresholds is None else tuple(map(tuple, thresholds.tolist()))
        return ModelInfo(self.model.name, self.model.id, tuple(self.model.profiles), rows)


@functools.cache
def load_offer(source: str) -> Offer:
    """Cached, so that a forked process finds the model that its parent loaded."""
    return Offer(source, Model.load(source))


class Catalogue:
    def __init__(self, sources: Sequence[str]) -> None:
        self.offers = [load_offer(source) for source in dict.fromkeys(sources or [DEFAULT_MODEL])]
        self._by_name = {"": self.offers[0]}
        for offer in self.offers:
            if (other := self._by_name.setdefault(offer.model.name, offer)) is not offer:
                raise ModelError(f"{other.source} and {offer.source} are both named {offer.model.name!r}")

    def __getitem__(self, name: str) -> Offer:
        if name not in self._by_name:
            names = ", ".join(offer.model.name for offer in self.offers)
            raise ModelError(f"this server has no model {name[:100]!r}; it has {names}")
        return self._by_name[name]

    def warm_up(self) -> None:
        """Do now whatever a first request would wait for."""
        for offer in self.offers:
            recognition.warm_up(offer.model)
            offer.own_language  # noqa: B018
