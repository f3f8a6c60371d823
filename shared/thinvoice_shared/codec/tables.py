"""The codec's fixed tables, and the JSON file that holds them. `thinvoice_train.codec_tables` fits them."""

import json
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from thinvoice_shared.codec.entropy import Distributions, Integers
from thinvoice_shared.codec.profile import Floats

PATH = Path(__file__).with_name("tables.json")

COSINE_BITS = 12
LEVEL_BITS = 8
SYNTHESIS_BITS = 4


@dataclass(frozen=True)
class Grid:
    """The tables for packets of one number of blocks. A row is a modulation frequency, a column a channel."""

    cosines: Integers
    """(rows, frames) The orthonormal DCT-II, in units of 2^-COSINE_BITS."""
    steps: Integers
    """(rows,) The quantiser's step. This and the next three are in units of 2^-LEVEL_BITS."""
    rounding: Integers
    """(rows, columns) Added to a magnitude before it is rounded down. Less than a half saves bits."""
    first: Integers
    """(rows, columns) What a value of 1 stands for: the centroid of its cell."""
    further: Integers
    """(rows, columns) What each further unit adds."""
    weights: Integers
    """(rows, columns, NEIGHBOURS) The entropy coder's predictor."""


@dataclass(frozen=True)
class Transform:
    """The tables of one profile."""

    mean: Integers
    """(STATICS,) In the units of decoded statics."""
    synthesis: Integers
    """(channels, STATICS) Each channel's share of each decoded static, in units of 2^-SYNTHESIS_BITS."""
    grids: tuple[Grid, ...]
    """For packets of one, two and three blocks."""

    @cached_property
    def analysis(self) -> Floats:
        """(STATICS, channels) From centred statics, in their decoded units, to channels."""
        return np.linalg.inv(self.synthesis / (1 << SYNTHESIS_BITS))


@dataclass(frozen=True)
class Tables:
    version: int
    front_end: str
    edges: Integers
    """The estimates at which the entropy coder's contexts begin."""
    frequencies: dict[str, Integers]
    """For each profile, (contexts, magnitudes)."""
    profiles: dict[str, Transform]

    def distributions(self, profile: str) -> Distributions:
        return Distributions.of(self.edges, self.frequencies[profile])

    def write(self, path: Path) -> None:
        text = json.dumps(asdict(self), default=np.ndarray.tolist, separators=(",", ":"))
        path.write_text(text.replace(',"', ',\n"') + "\n", encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> "Tables":
        def transform(fields: dict[str, Any]) -> Transform:
            grids = tuple(Grid(**{name: np.array(t) for name, t in grid.items()}) for grid in fields["grids"])
            return Transform(np.array(fields["mean"]), np.array(fields["synthesis"]), grids)

        top = json.loads(path.read_bytes())
        profiles = {name: transform(fields) for name, fields in top["profiles"].items()}
        frequencies = {name: np.array(table) for name, table in top["frequencies"].items()}
        return cls(top["version"], top["front_end"], np.array(top["edges"]), frequencies, profiles)


@cache
def built_in() -> Tables:
    return Tables.read(PATH)
