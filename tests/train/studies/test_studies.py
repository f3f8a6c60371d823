"""Each paper's comparison at toy size, and the baselines that only they use."""

import re
import subprocess
import sys

import numpy as np
import pytest

from tests.corpora import data_path
from tests.train.acoustics.test_trees import CLASSES, QUESTIONS, UNITS, planted_root
from thinvoice_shared.codec import FEATURE_SCALE, to_fixed
from thinvoice_train.studies.btbn.split_vq import SPLITS, SplitVq
from thinvoice_train.studies.tying import ties

M, N, NG, T = (UNITS.index(phone) for phone in ("M", "N", "NG", "T"))


def test_the_split_quantiser_spends_44_bits_and_is_near_the_bound_for_them():
    statics = np.random.default_rng(0).normal(0, 4, (6000, 13))
    quantiser = SplitVq.fit(to_fixed(statics))
    assert sum(np.log2(len(book)) for book in quantiser.codebooks) == sum(bits for _, bits in SPLITS) == 44
    error = quantiser.round_trip(statics) / FEATURE_SCALE - statics
    # Three bits a Gaussian value allow no less than 2⁻⁶.
    assert 1 < error[:, :12].var() / (16 * 2.0**-6) < 2.2


def after_a_nasal(left, right):
    return 3 * (left in CLASSES["nasal"])


def test_data_driven_clustering_finds_a_class_but_cannot_place_an_unseen_phone():
    (table,) = ties.data_driven(
        [planted_root(after_a_nasal, unseen=["NG", *UNITS[1:15]])], len(UNITS), states=2
    )
    assert table[M, T] == table[N, 3] != table[T, T] == table[NG, T]


def test_tied_models_split_all_three_states_where_one_differs():
    plain = planted_root(lambda left, right: 0)
    tables = ties.tied_models([planted_root(after_a_nasal), plain, plain], QUESTIONS, states=30)
    assert [(table[M, T] != table[T, T], table.max()) for table in tables] == [(True, 1)] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows"),
    [
        (
            "btbn",
            ["Full Gaussians", "BTBN(2), M = 3", "Basic, `direct`", "Wideband, split VQ"],
        ),
        ("tying", ["Monophones", "Untied triphones", "Tied models, by trees", "Tied states, data-driven"]),
        ("articulation", ["Gaussian, manual edges", "Network as evidence (served)", "no edge"]),
    ],
)
def test_a_study_writes_its_table_and_plot_and_resumes(tmp_path, name, rows):
    command = [sys.executable, "-m", "thinvoice_train.studies", name, data_path("corpora"), "--toy"]
    command += ["--out", tmp_path, "--cache", tmp_path / "cache", "--workers", "1"]
    first, again = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert again.stdout == first.stdout == (tmp_path / f"{name}.md").read_text() + "\n"
    assert "nats a step" not in again.stderr
    for row in rows:
        percent, low, high = map(
            float,
            re.search(re.escape(f"| {row} |") + r".*?([\d.]+) \(([\d.]+)–([\d.]+)\)", first.stdout).groups(),
        )
        assert 0 < low <= percent <= high < 150
    assert "<svg" in (tmp_path / f"{name}.svg").read_text()
