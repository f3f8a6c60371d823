"""The choices that a training run makes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from thinvoice_train.acoustics.trees import Thresholds
from thinvoice_train.network.targets import NetworkShape


@dataclass(frozen=True)
class Recipe:
    units: Literal["words", "monophones", "triphones"] = "words"
    profile: Literal["standard", "direct"] = "standard"
    """A `standard` model takes `low` too."""
    levels: int = 4
    """M"""
    order: int = 2
    """r"""
    components: int | None = None
    """The most for a state; one with little data gets fewer. None suits the features."""
    tying: Thresholds = field(default_factory=Thresholds)
    network: NetworkShape | None = None
    """With one, the mixtures observe its bottleneck."""
    augment: bool = True
    noise: Path | None = None
    """A folder of recordings to augment with. Without one the noise is synthetic."""
    lexicon: Path | None = None
    """None for CMUdict."""
    graphemes: bool = False
    """Each letter is a phone, and no lexicon is needed."""
    texts: tuple[Path, ...] = ()
    """For the language model of dictation. Without any, the transcripts serve."""
    arpa: Path | None = None

    @property
    def borrows_network(self) -> bool:
        """Whether the mixtures observe the bundled model's bottleneck."""
        return self.units == "words" and self.profile == "standard"
