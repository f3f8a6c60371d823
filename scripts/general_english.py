"""Writes PocketSphinx's general English trigram as an ARPA file, for `make english` to mix with the books' text.

    python scripts/general_english.py OUT.arpa

PocketSphinx 5.1.1's own writer crashes on this model, whose header counts six bigrams too many. So the file is
read here, and a sample of the result is held against PocketSphinx's scores. It is a trie from an n-gram's last
word backwards, with logarithms to the base 1.0001, which above the unigrams are 16-bit indices into tables.
"""

import io
import sys
from pathlib import Path

import numpy as np
from pocketsphinx import NGramModel, get_model_path

from thinvoice_server.language.arpa import Order, write_arpa

SOURCE = get_model_path("en-us/en-us.lm.bin")
NATS = -np.log(1.0001)


def read_trigram(file):
    def take(dtype, count):
        return np.frombuffer(file.read(np.dtype(dtype).itemsize * count), dtype)

    def packed(count, *widths):
        """A column for each of the bit fields of `count` records, and one more record that ends the last."""
        data = take(np.uint8, ((count + 1) * sum(widths) + 7) // 8 + 8)
        words = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
        starts = np.arange(count + 1, dtype=np.uint64) * np.uint64(sum(widths))
        for offset, width in zip(np.cumsum([0, *widths]).tolist(), widths, strict=False):
            yield (words[(starts + offset) // 8] >> (starts + offset) % 8 & (1 << width) - 1).astype(np.int64)

    def parents(first_child):
        return np.repeat(np.arange(len(first_child) - 1), np.diff(first_child.astype(np.int64)))

    assert file.read(20) == b"Trie Language Model\3"
    ones, twos, threes, _ = take("<u4", 4).tolist()
    bigram_costs, bigram_backoffs, trigram_costs = NATS * take("<f4", 3 << 16).reshape(3, -1)
    unigrams = take([("log", "<f4"), ("backoff", "<f4"), ("next", "<u4")], ones + 1)
    before, backoff, cost, first_trigram = packed(twos, ones.bit_length(), 16, 16, threes.bit_length())
    earliest, last_cost = packed(threes, ones.bit_length(), 16)
    words = file.read()[4:].decode().split("\0")[:ones]

    last = parents(unigrams["next"])
    bigrams = np.column_stack((before[: len(last)], last))
    ending = parents(first_trigram[: len(last) + 1])
    trigrams = np.column_stack((earliest[: len(ending)], bigrams[ending]))
    return words, [
        Order(np.arange(ones)[:, None], NATS * unigrams["log"][:-1], NATS * unigrams["backoff"][:-1]),
        Order(bigrams, bigram_costs[cost[: len(last)]], bigram_backoffs[backoff[: len(last)]]),
        Order(trigrams, trigram_costs[last_cost[: len(ending)]], np.zeros(len(ending))),
    ]


def check(words, orders):
    model = NGramModel.readfile(SOURCE)
    for order in orders:
        for gram, cost in zip(order.grams[::997], order.cost[::997], strict=True):
            assert abs(NATS * model.prob([words[each] for each in gram[::-1]]) - cost) < 1e-2, gram


if __name__ == "__main__":
    listed = read_trigram(io.BytesIO(Path(SOURCE).read_bytes()))
    check(*listed)
    write_arpa(Path(sys.argv[1]), *listed)
