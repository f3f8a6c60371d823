from itertools import product

import numpy as np
import pytest

from tests.sentence_costs import word_costs
from thinvoice_server.language.ngram import NGram, advance
from thinvoice_train.language.kneser_ney import estimate
from thinvoice_train.language.mixing import mix


def model(letters, order, seed):
    random = np.random.default_rng(seed)
    return estimate([random.choice(list(letters), random.integers(1, 6)).tolist() for _ in range(60)], order)


FIRST, SECOND = model("abcde", 4, 0), model("cdefg", 2, 1)


def test_a_listed_ngram_has_the_mean_of_its_probabilities():
    mixed, first, second = (NGram.from_orders(*each) for each in (mix(FIRST, SECOND, 10_000), FIRST, SECOND))
    for word in "cde":
        assert np.exp(-word_costs(mixed, [word])[0]) == pytest.approx(
            np.mean([np.exp(-word_costs(each, [word])[0]) for each in (first, second)]), rel=1e-5
        )
    assert word_costs(mixed, ["g"])[0] == pytest.approx(word_costs(second, ["g"])[0] + np.log(2), rel=1e-5)


@pytest.mark.parametrize("most", [10_000, 12])
def test_every_history_sums_to_one_however_much_is_pruned(most):
    words, orders = mix(FIRST, SECOND, most)
    assert len(orders) == 4 and all(len(order.cost) <= most for order in orders)
    mixed = NGram.from_orders(words, orders)
    for history in product("adg", repeat=3):
        state = mixed.start
        for word in history:
            state = advance(mixed.tables, state, mixed.ids[word])[1]
            total = sum(np.exp(-advance(mixed.tables, state, each)[0]) for each in range(len(words)))
            assert total == pytest.approx(1, abs=1e-4)
