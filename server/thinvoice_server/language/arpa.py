"""The ARPA text format of back-off n-gram models."""

import gzip
import math
import re
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thinvoice_server.language.text import fold, read_lines
from thinvoice_shared.errors import InputError

BEGIN, END, UNKNOWN = "<s>", "</s>", "<unk>"

_NATS = -math.log(10)
"""From a base-10 logarithm of a probability to a cost."""
NEVER = -99 * _NATS
"""The format's cost for a probability of zero."""

_COUNT = re.compile(r"ngram\s+(\d{1,3})\s*=\s*(\d{1,12})", re.IGNORECASE)


class Order(NamedTuple):
    """The n-grams of one length, with costs in nats. Unigrams list every word, in order of id."""

    grams: NDArray[np.int32]
    """(count, n) word ids."""
    cost: NDArray[np.floating]
    backoff: NDArray[np.floating]


def read_arpa(path: Path) -> tuple[list[str], list[Order]]:
    """The words, in lower case, and the n-grams from unigrams up. Anything before \\data\\ is a comment."""
    lines = read_lines(path)
    if not any(line.lower() == "\\data\\" for _, line in lines):
        raise InputError(f"{path} is not an ARPA language model: it has no \\data\\ line")
    counts = []
    number, line = _next_line(lines, path)
    while declared := _COUNT.fullmatch(line):
        counts.append(int(declared[2]))
        number, line = _next_line(lines, path)
    if not counts:
        raise InputError(f"{path}, line {number}: expected a count such as 'ngram 1=5000', not {line[:60]!r}")

    ids: dict[str, int] = {}
    orders = []
    for n, count in enumerate(counts, 1):
        if line.lower() != f"\\{n}-grams:":
            raise InputError(f"{path}, line {number}: expected \\{n}-grams:, not {line[:60]!r}")
        order, (number, line) = _read_order(lines, n, ids, path)
        if len(order.cost) != count:
            raise InputError(
                f"{path}, line {number}: {count} {n}-grams were declared, {len(order.cost)} listed"
            )
        orders.append(order)
    if line.lower() != "\\end\\":
        raise InputError(f"{path}, line {number}: expected \\end\\, not {line[:60]!r}")
    words = [fold(word) for word in ids]
    if BEGIN not in words or END not in words:
        raise InputError(f"{path}: the 1-grams must include {BEGIN} and {END}")
    return words, orders


def _next_line(lines: Iterator[tuple[int, str]], path: Path) -> tuple[int, str]:
    for line in lines:
        return line
    raise InputError(f"{path} stops before its \\end\\ line; it may have been cut short")


def _read_order(
    lines: Iterator[tuple[int, str]], n: int, ids: dict[str, int], path: Path
) -> tuple[Order, tuple[int, str]]:
    """One section, and the line after it. Unigrams add their words to `ids`."""
    grams, logs = array("i"), array("d")
    for number, line in lines:
        if line[0] == "\\":
            break
        fields = line.split()
        try:
            probability, backoff = float(fields[0]), float(fields[-1]) if len(fields) == n + 2 else 0.0
            if not (n < len(fields) <= n + 2 and probability < 1e-3 and backoff < 1e3):
                raise ValueError
            if n == 1:
                if fields[1] in ids:
                    raise InputError(f"{path}, line {number}: {fields[1][:60]!r} is listed twice")
                ids[fields[1]] = len(ids)
            grams.extend([ids[word] for word in fields[1 : n + 1]])
        except KeyError as error:
            raise InputError(
                f"{path}, line {number}: {error.args[0][:60]!r} is not among the 1-grams"
            ) from None
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected a log probability, {n} word(s) and perhaps a back-off "
                f"weight, not {line[:60]!r}"
            ) from None
        logs.extend((probability, backoff))
    else:
        number, line = _next_line(lines, path)
    cost, backoff_cost = np.minimum(np.frombuffer(logs).reshape(-1, 2).T * _NATS, NEVER)
    return Order(np.frombuffer(grams, np.int32).reshape(-1, n), cost, backoff_cost), (number, line)


def write_arpa(path: Path, words: Sequence[str], orders: Sequence[Order]) -> None:
    """Gzipped if the name ends in .gz."""
    spelling = np.array(words, object)
    gzipped = path.suffix.lower() == ".gz"
    with gzip.open(path, "wt", 4, "utf-8") if gzipped else path.open("w", encoding="utf-8") as file:
        file.write("\\data\\\n")
        file.writelines(f"ngram {n}={len(order.cost)}\n" for n, order in enumerate(orders, 1))
        for n, order in enumerate(orders, 1):
            file.write(f"\n\\{n}-grams:\n")
            grams = map(" ".join, zip(*spelling[order.grams.T], strict=True))
            rows = zip((order.cost / _NATS).tolist(), grams, (order.backoff / _NATS).tolist(), strict=True)
            file.writelines(
                f"{log:.6f}\t{gram}\t{backoff:.6f}\n" if backoff else f"{log:.6f}\t{gram}\n"
                for log, gram, backoff in rows
            )
        file.write("\n\\end\\\n")
