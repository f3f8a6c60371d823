"""How each ARPAbet phone is articulated: the labels of the articulatory network, and the trees' questions.

`arpabet.tsv` gives each phone one value of each of six features, and some further classes that matter to
its neighbours. Vowels take their height as their place; most consonants are nil for rounding and front-back.
"""

import csv
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.acoustics.hmm import HmmSet


@cache
def _rows() -> dict[str, dict[str, str]]:
    with Path(__file__).with_name("arpabet.tsv").open(encoding="utf-8") as file:
        return {row["phone"]: row for row in csv.DictReader(file, delimiter="\t", restval="")}


def is_arpabet(units: Sequence[str]) -> bool:
    return _rows().keys() >= set(units)


def feature_values(units: Sequence[str]) -> np.ndarray:
    """int (units, 6): the index of each unit's value among each feature's."""
    return np.array(
        [[values.index(_rows()[unit][name]) for name, values in FEATURES.items()] for unit in units]
    )


def values_of_state(hmms: HmmSet) -> np.ndarray:
    """int (states, 6): those of each tied state's phone."""
    return feature_values(hmms.units)[hmms.owners[:, 0]]


def natural_classes(units: Sequence[str]) -> dict[str, frozenset[str]]:
    """Each phone, each value or class, and each pair of values; of those with the same members, the simplest."""
    members = defaultdict(set)
    for unit in units:
        row = _rows()[unit]
        values = [f"{name} {row[name]}" if row[name] == "nil" else row[name] for name in FEATURES]
        for name in [unit, *values, *row["classes"].split(), *map(", ".join, combinations(values, 2))]:
            members[name].add(unit)
    simplest = {
        frozenset(members[name]): name for name in sorted(members, key=lambda name: (-name.count(","), name))
    }
    return {name: phones for phones, name in simplest.items()}
