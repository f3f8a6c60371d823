"""Random grammars against a matcher that follows the definition of each construct, and damaged ones."""

import itertools
import math
import random
import resource
import subprocess
import sys

import numpy as np
import pocketsphinx
import psutil
import pytest

from tests.conftest import ROOT
from tests.sentence_costs import sentence_cost
from thinvoice_server.language.grammar import parse
from thinvoice_shared.errors import InputError, ThinvoiceError
from thinvoice_shared.request import Grammar

RULES = 3
SENTENCES = [words for length in range(5) for words in itertools.product("ab", repeat=length)]


def random_item(rng, depth, rule, last):
    """Refers to later rules anywhere. After a word in last place it may refer to its own rule."""

    def inner(last=last):
        return random_item(rng, depth - 1, rule, last)

    kinds = ["word"] * 6 + ["<NULL>", "<VOID>"] + ["rule"] * 2 * (rule < RULES - 1) + ["self"] * 2 * last
    match rng.choice(kinds + ["series", "choice", "weighted", "option", "tag", "tag", "+", "*"] * 2 * depth):
        case "word":
            return "word", rng.choice("ab")
        case "rule":
            return "rule", rng.randrange(rule + 1, RULES)
        case "self":
            return (
                "series",
                ("word", rng.choice("ab")),
                rng.choice([("rule", rule), ("tag", ("rule", rule), "r")]),
            )
        case "series":
            return "series", inner(False), inner()
        case "choice":
            return "choice", inner(), inner()
        case "weighted":
            return "weighted", inner(), inner(), rng.choice([0, 0.5, 3])
        case "option":
            return "option", inner()
        case "tag":
            return "tag", inner(), rng.choice("xyz")
        case "+" | "*" as kind:
            return kind, inner(False)
        case special:
            return (special,)


def written(item):
    kind, *parts = item
    forms = {"word": "{}", "rule": "<r{}>", "series": "({} {})", "choice": "({} | {})", "option": "[{}]"}
    forms |= {"weighted": "(/1/ {0} | /{2}/ {1})", "tag": "({}) {{{}}}", "+": "({})+", "*": "({})*"}
    return forms.get(kind, kind).format(*(written(p) if isinstance(p, tuple) else p for p in parts))


def random_grammar(rng):
    rules = [random_item(rng, 3, rule, True) for rule in range(RULES)]
    return rules, "public " + "\n".join(f"<r{i}> = {written(rule)};" for i, rule in enumerate(rules))


def matches(rules, item, words, at):
    """Every (stop, cost, tags) with which the item matches from `at`."""
    match item:
        case ("word", word):
            return {(at + 1, 0, ())} if words[at : at + 1] == (word,) else set()
        case ("<NULL>",):
            return {(at, 0, ())}
        case ("<VOID>",):
            return set()
        case ("rule", number):
            return matches(rules, rules[number], words, at)
        case ("series" | "+" as kind, first, *second):
            found = matches(rules, first, words, at)
            return {
                (stop, cost + more, tags + later)
                for middle, cost, tags in found
                if second or middle > at
                for stop, more, later in matches(rules, second[0] if second else item, words, middle)
            } | (found if kind == "+" else set())
        case ("choice", first, second):
            return matches(rules, first, words, at) | matches(rules, second, words, at)
        case ("weighted", first, second, weight):
            return {
                (stop, cost + math.log(max(1, weight) / share), tags)
                for inner, share in ((first, 1), (second, weight))
                if share
                for stop, cost, tags in matches(rules, inner, words, at)
            }
        case ("option", inner):
            return matches(rules, inner, words, at) | {(at, 0, ())}
        case ("*", inner):
            return matches(rules, ("option", ("+", inner)), words, at)
        case ("tag", inner, name):
            return {
                (stop, cost, (*tags, (name, at, stop)) if stop > at else tags)
                for stop, cost, tags in matches(rules, inner, words, at)
            }


def assert_trimmed(graph):
    reached, ending = np.arange(len(graph.final)) == 0, np.isfinite(graph.final)
    for _ in graph.final:
        reached[graph.target[reached[graph.source]]] = True
        ending[graph.source[ending[graph.target]]] = True
    assert reached.all() and ending.all() and (np.diff(graph.source) >= 0).all()


@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 1200), marks=pytest.mark.slow)])
def test_costs_and_tags_are_those_of_the_best_match(seeds):
    accepted = tagged = 0
    for seed in seeds:
        rules, text = random_grammar(random.Random(seed))
        expected = {
            words: [way[1:] for way in matches(rules, rules[0], words, 0) if way[0] == len(words)]
            for words in SENTENCES
        }
        try:
            parsed = parse(Grammar(text))
        except InputError as error:
            assert "allows no words" in str(error) and not any(expected[s] for s in SENTENCES[1:]), text
            continue
        assert_trimmed(parsed.graph)
        for words, ways in expected.items():
            best = min((cost for cost, _ in ways), default=math.inf)
            assert sentence_cost(parsed.graph, words) == pytest.approx(best, abs=2e-3), (text, words)
            found = tuple(parsed.tags(words))
            assert found in ([tags for cost, tags in ways if cost < best + 2e-3] or [()]), (text, words)
            accepted, tagged = accepted + bool(ways), tagged + bool(found)
    assert accepted > 3 * len(seeds) and tagged > len(seeds)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("(a | b)+", "(a+ | b+) (a* b*)*"),
        ("a (b a)*", "(a b)* a"),
        ("a [<s>]", "a+"),
        ("a b | a c", "a (b | c)"),
    ],
)
def test_grammars_of_one_language_give_one_graph(first, second):
    graphs = [parse(Grammar(f"public <s> = {text};")).graph for text in (first, second)]
    assert np.array_equal(*(np.stack([graph.source, graph.target, graph.word]) for graph in graphs))


def fuzz(cases):
    """Prints how many damaged grammars compiled. Any error but the project's own ends the process."""
    pieces = [
        *';=|*+<>()[]{}"/\\#.\n\0',
        "/*",
        "*/",
        "//",
        "<r0>",
        "<r1>",
        "/1e308/",
        "public ",
        "é",
        "\ud800",
    ]
    rng, compiled = random.Random(0), 0
    for _ in range(cases):
        text = random_grammar(rng)[1]
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            added = rng.choice([*pieces, "", text[at : at + 9]]) * rng.choice([1, 1, 1, 2, 300])
            text = text[:at] + added + text[at + rng.choice([0, 0, 1, 5]) :]
        for syntax in "jsgf", "phrases":
            try:
                parse(Grammar(text, syntax)).tags(["a", "b"])
                compiled += 1
            except ThinvoiceError as error:
                assert len(str(error)) < 1000
    print(compiled)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize("cases", [600, pytest.param(10_000, marks=pytest.mark.slow)])
def test_damaged_grammars_compile_or_are_refused_within_a_memory_cap(cases):
    done = subprocess.run(
        [sys.executable, "-m", __name__, str(cases)], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert cases / 20 < int(done.stdout) < cases


@pytest.mark.parametrize(
    "rules",
    [
        "public <s> = a b | b [a] b | a;",
        "public <s> = a b* | b a+;",
        "public <s> = (a b)+ [b | a a];",
        "public <s> = /2/ a {x} b | /1/ b {y} {z};",
        "public <s> = <t> <g.t> | b; <t> = a [b];",
        "public <s> = b | a <s>;",
        "public <s> = a <NULL> b /* a | */ b; // | a",
    ],
)
def test_pocketsphinx_reads_a_grammar_the_same_way(rules):
    text = f"#JSGF V1.0 UTF-8 en;\ngrammar g;\n{rules}\n"
    decoder = pocketsphinx.Decoder(lm=None, dict=None, loglevel="FATAL")
    theirs, ours = decoder.parse_jsgf(text), parse(Grammar(text)).graph
    accepted = [words for words in SENTENCES[1:] if sentence_cost(ours, words) < math.inf]
    assert accepted == [words for words in SENTENCES[1:] if theirs.accept(" ".join(words))]
    assert 1 <= len(accepted) < len(SENTENCES) / 2


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29,) * 2)
    fuzz(int(sys.argv[1]))
