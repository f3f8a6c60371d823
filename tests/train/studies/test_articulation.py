import numpy as np
import pytest
from scipy.stats.contingency import crosstab

from tests.train.articulation.test_training import LABELS, probabilities
from thinvoice_server.acoustics.evidence import FIRST_VALUE, VALUES
from thinvoice_shared.errors import InputError
from thinvoice_train.articulation.structures import MANNER, MANUAL, PLACE, VOICING
from thinvoice_train.articulation.transitions import estimate_dbn
from thinvoice_train.phonetics import feature_values
from thinvoice_train.studies.articulation import measures
from thinvoice_train.studies.articulation.combinations import Combinations
from thinvoice_train.studies.articulation.edges import by_information, conditional_entropy, mutual_information
from thinvoice_train.studies.articulation.embedded import SLACK, realign
from thinvoice_train.studies.articulation.material import Reference, Speech, read_phones
from thinvoice_train.studies.articulation.phones import PhoneLoop
from thinvoice_train.studies.articulation.systems import estimate_chain


def labels_of(**lengths):
    phones = ["<sil>" if name == "silence" else name for name in lengths]
    return np.repeat(feature_values(phones), list(lengths.values()), axis=0)


def costs_for(labels):
    costs = np.full((len(labels), VALUES), 80, np.int16)
    np.put_along_axis(costs, labels + FIRST_VALUE[:-1], 0, axis=1)
    return costs


def test_features_change_out_of_step_within_their_slack():
    canonical = labels_of(silence=3, N=8, T=8)
    heard = canonical.copy()
    heard[10, VOICING] = canonical[-1, VOICING]
    heard[11:18, MANNER] = canonical[3, MANNER]
    heard[2] = canonical[3]
    expected = canonical.copy()
    expected[10, VOICING] = heard[10, VOICING]
    expected[11 : 11 + SLACK, MANNER] = heard[11, MANNER]
    assert (realign(canonical, costs_for(heard)) == expected).all()


def test_a_rare_combination_backs_off_to_the_product():
    dbn = estimate_dbn(labels_of(silence=3, N=8, T=8), MANUAL)
    product = Combinations(None, None, owners=np.array([0, 2])).product(dbn)
    assert product.columns.tolist() == [[VALUES] * 6, [*(dbn.values[1] + FIRST_VALUE[:-1])], [VALUES + 1] * 6]


def test_the_bigram_tells_apart_phones_that_share_their_values():
    units = ["<sil>", "S", "SH", "IY", "UW"]

    def path(*phones):
        return np.concatenate([3 * units.index(phone) + np.array([0, 1, 1, 2]) for phone in phones])

    loop = PhoneLoop.train(units, [path("<sil>", "S", "IY", "<sil>", "SH", "UW", "<sil>")] * 9)
    dbn = loop.dbn(1)
    said = dbn.values[path("<sil>", "SH", "UW", "<sil>", "S", "IY")]
    evidence = (200 * (said[:, None] != dbn.values).any(axis=2)).astype(np.int16)
    assert loop.phones(dbn.viterbi(evidence)) == ["SH", "UW", "S", "IY"]


def test_accuracy_counts_frames_of_10_ms():
    reference = Reference(Speech("one", None, None, None), ("S", "Z"), labels_of(S=3, Z=2))
    result = measures.accuracy([labels_of(S=2, Z=1)], [reference], 2)
    assert result.features.tolist() == [100, 100, 80, 100, 100, 100]
    assert (result.all_right.count, result.all_right.total, result.combinations) == (4, 5, 2)


def test_timed_phones_as_people_save_them(tmp_path):
    path = tmp_path / "phones.ctm"
    path.write_bytes(b"\xef\xbb\xbf;; a title\r\nu 1 0.00 0.29 sil\r\n\r\nu\t1\t0.29\t0.07\tah0\t0.9\r\n")
    assert read_phones(path) == {"u": [(0, 29, "<sil>"), (29, 36, "AH")]}
    for line in ("u 1 0.1 AH", "u 1 0 inf AH", "u 1 0 1 hello", "u 1 -1 1 AH"):
        path.write_text(f"\n{line}\n")
        with pytest.raises(InputError, match="line 2"):
            read_phones(path)


def test_information_follows_its_definitions():
    joint = crosstab(LABELS[:, MANNER], LABELS[:, PLACE]).count / len(LABELS)
    seen, manner, place = joint > 0, joint.sum(axis=1, keepdims=True), joint.sum(axis=0)
    information = joint[seen] @ np.log2((joint / manner / place)[seen])
    assert mutual_information(LABELS, MANNER, PLACE) == pytest.approx(information)
    doubt = -joint[seen] @ np.log2((joint / manner)[seen])
    assert conditional_entropy(LABELS, PLACE, MANNER) == pytest.approx(doubt)


def test_edges_are_ranked_and_directed():
    edges = by_information(LABELS)
    ranks = [round(mutual_information(LABELS, *edge), 9) for edge in edges]
    assert len(edges) == 15
    assert ranks == sorted(ranks, reverse=True)
    for child, parent in edges:
        either = (conditional_entropy(LABELS, *edge) for edge in ((child, parent), (parent, child)))
        assert next(either) <= next(either) + 1e-9


def test_a_chain_counts_one_feature():
    last, now = LABELS[:-1, MANNER], LABELS[1:, MANNER]
    assert probabilities(estimate_chain(LABELS, MANNER))[5, 2] == pytest.approx(
        (now[last == 5] == 2).mean(), rel=0.05
    )
