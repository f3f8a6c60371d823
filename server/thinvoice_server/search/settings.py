"""The weights and widths of the search. A model stores its own."""

from collections.abc import Mapping
from dataclasses import dataclass

from thinvoice_shared.errors import ModelError

_MOST_NATS = 10_000
_MOST_TOKENS = 100_000


@dataclass(frozen=True)
class SearchSettings:
    """Costs and beams are in nats of acoustic cost.

    The features of a frame, and of neighbouring frames, are far from independent, so acoustic costs overstate
    their evidence. `language_weight` is by how much, and scales every other probability to match.
    """

    language_weight: float = 10.0
    word_cost: float = 0.0
    """For each word of dictation; it trades insertions for deletions."""
    grammar_word_cost: float = 30.0
    """The same for a grammar, whose words otherwise come free."""
    pause_cost: float = 5.0
    pause_bonus: float = 0.0
    """For each step of a pause. Loud noise fits quiet consonants as well as it fits silence."""
    transition_weight: float = 1.0
    articulation_weight: float = 0.0
    """The share of the articulatory network's costs in a path's cost."""
    beam: float = 130.0
    """How far behind the best a path may fall, in dictation."""
    grammar_beam: float = 250.0
    word_beam_share: float = 0.7
    """A path must be within this share of the beam to begin another word."""
    most_tokens: int = 3000
    """The beam narrows to keep about this many paths."""

    @classmethod
    def checked(cls, stored: Mapping[str, float]) -> "SearchSettings":
        """From a model's description, which people may edit."""
        for name, value in stored.items():
            least = 0.01 if "beam" in name or name == "language_weight" else 0
            low = -_MOST_NATS if name.endswith("_cost") else least
            high = _MOST_TOKENS if name == "most_tokens" else _MOST_NATS
            if not low <= value <= high:
                raise ModelError(f"the search setting {name} must be from {low} to {high}, not {value}")
        numbers = {name: float(value) for name, value in stored.items() if name != "most_tokens"}
        return cls(most_tokens=max(1, int(stored["most_tokens"])), **numbers)
