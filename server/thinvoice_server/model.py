"""A model: a folder of JSON and safetensors files that holds all a server needs. docs/training.md lists them."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from thinvoice_server.acoustics.articulation import Articulation
from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_server.acoustics.network import Network
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.language.store import load_language, save_language
from thinvoice_server.search.confidence import Calibration
from thinvoice_server.search.settings import SearchSettings
from thinvoice_server.tensors import check_array, frozen, load_tensors, save_tensors
from thinvoice_shared.codec import PROFILES, STATICS, DirectProfile, Profile
from thinvoice_shared.errors import ModelError, ThinvoiceError

FORMAT_VERSION = 1
DEFAULT_MODEL = "en"
BUNDLED = Path(__file__).with_name("models")
DESCRIPTION_FILE = "model.json"
ACOUSTICS_FILE = "acoustics.safetensors"


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    profiles: tuple[str, ...]
    network: Network
    emissions: BtbnMixtures
    hmms: HmmSet
    pronouncer: Pronouncer
    ngram: NGram | None = None
    articulation: Articulation | None = None
    search: SearchSettings = field(default_factory=SearchSettings)
    calibration: Calibration = field(default_factory=Calibration)
    direct_thresholds: np.ndarray | None = None
    """For the `direct` profile, whose clients quantise."""
    id: str = ""
    """A hash of all the contents, given when the model is saved."""

    def costs(self, observations: np.ndarray) -> np.ndarray:
        """int16 (steps, states). Every state is scored, since the best of all is the yardstick for misfit."""
        return self.emissions.costs(observations, self._all_states)

    @cached_property
    def _all_states(self) -> np.ndarray:
        return np.arange(self.hmms.states, dtype=np.int32)

    @cached_property
    def gesture_of_state(self) -> np.ndarray:
        return frozen(self.articulation.gesture_of_state if self.articulation else 0 * self._all_states)

    def codec(self, name: str) -> Profile:
        if name not in self._codecs:
            raise ModelError(
                f"the model {self.name!r} takes the profiles {', '.join(self.profiles)}, not {name[:40]!r}"
            )
        return self._codecs[name]

    @cached_property
    def _codecs(self) -> dict[str, Profile]:
        if self.direct_thresholds is not None:
            return {"direct": DirectProfile(self.direct_thresholds)}
        return {name: PROFILES[name] for name in self.profiles}

    def save(self, folder: Path) -> None:
        """The description is written last: without it the folder is not a model."""
        save_language(folder, self.pronouncer, self.ngram)
        parts: dict[str, Network | BtbnMixtures | HmmSet | Articulation | None] = {
            "network": self.network,
            "emissions": self.emissions,
            "hmms": self.hmms,
            "articulation": self.articulation,
        }
        tensors = {
            f"{part}/{name}": array
            for part, of in parts.items()
            if of
            for name, array in of.tensors().items()
        }
        if self.direct_thresholds is not None:
            tensors["direct/thresholds"] = self.direct_thresholds.astype(np.float32)
        save_tensors(folder / ACOUSTICS_FILE, tensors)
        description = {
            "format": FORMAT_VERSION,
            "profiles": {name: codec.id for name, codec in self._codecs.items()},
            "units": self.hmms.units,
            "search": asdict(self.search),
            "calibration": asdict(self.calibration),
            "network": self.network.describe(),
            "checksums": checksums(folder),
        }
        digest = hashlib.sha256(json.dumps(description).encode()).hexdigest()[:32]
        text = json.dumps({"id": digest} | description, indent=1, ensure_ascii=False)
        (folder / DESCRIPTION_FILE).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, name_or_folder: str | Path = DEFAULT_MODEL) -> "Model":
        """A model is named after its folder."""
        folder = folder_of(name_or_folder)
        try:
            return cls._read(folder, json.loads((folder / DESCRIPTION_FILE).read_text(encoding="utf-8-sig")))
        except ThinvoiceError as error:
            raise ModelError(f"the model in {folder} cannot be used: {error}") from error
        except (
            OSError,
            LookupError,
            TypeError,
            ValueError,
            ArithmeticError,
            AttributeError,
            RecursionError,
        ) as error:
            raise ModelError(
                f"the model in {folder} is damaged ({error!r}); copy or train it again"
            ) from error

    @classmethod
    def _read(cls, folder: Path, description: Mapping[str, Any]) -> "Model":
        if description["format"] != FORMAT_VERSION:
            raise ModelError(
                f"it has format {description['format']!r}, and this release reads {FORMAT_VERSION}; upgrade"
            )
        if differing := checksums(folder).items() ^ description["checksums"].items():
            raise ModelError(f"{min(differing)[0]} is missing, damaged or of another model; copy it again")
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key, array in load_tensors(folder / ACOUSTICS_FILE).items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = array
        network = Network.from_tensors(description["network"], parts.get("network", {}))
        emissions = BtbnMixtures.from_tensors(parts["emissions"])
        hmms = HmmSet.from_tensors(description["units"], parts["hmms"])
        check_array("first_component", emissions.first_component, np.int32, (hmms.states + 1,))
        thresholds = parts["direct"]["thresholds"] if "direct" in parts else None
        sent = STATICS if thresholds is None else len(thresholds)
        if network.inputs != sent or emissions.quantiser.dimensions > network.dimensions:
            raise ModelError("its network does not fit its profiles or its mixtures")
        articulation = None
        if "articulation" in parts:
            articulation = Articulation.from_tensors(parts["articulation"], hmms.states, network.dimensions)
        model = cls(
            folder.resolve().name,
            tuple(description["profiles"]),
            network,
            emissions,
            hmms,
            *load_language(folder),
            articulation,
            SearchSettings.checked(description["search"]),
            Calibration.checked(description["calibration"]),
            thresholds,
            bytes.fromhex(description["id"]).hex(),
        )
        for name, trained_for in description["profiles"].items():
            if model.codec(name).id != trained_for:
                raise ModelError(
                    f"it was trained for {trained_for!r}, and this release has {model.codec(name).id!r}"
                )
        if not model.profiles:
            raise ModelError("it lists no profile")
        return model


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{DESCRIPTION_FILE}"))


def folder_of(name_or_folder: str | Path) -> Path:
    """A bundled model's by its name, or else the given one."""
    bundled = bundled_names()
    folder = BUNDLED / name_or_folder if name_or_folder in bundled else Path(name_or_folder)
    if not (folder / DESCRIPTION_FILE).is_file():
        raise ModelError(
            f"{name_or_folder} is neither a bundled model ({', '.join(bundled)}) nor a model's folder"
        )
    return folder


def checksums(folder: Path) -> dict[str, int]:
    return {
        path.name: zlib.crc32(np.memmap(path, mode="r").data) for path in sorted(folder.glob("*.safetensors"))
    }
