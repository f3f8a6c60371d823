import math
import pickle

import pytest

from tests.corpora import data_path
from tests.sentence_costs import sentence_cost
from thinvoice_server.language.grammar import MAX_CHARACTERS, parse
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.request import Grammar


def cost(text, sentence, syntax="jsgf"):
    return sentence_cost(parse(Grammar(text, syntax)).graph, sentence.split())


def tags(text, sentence):
    words = sentence.split()
    parsed = pickle.loads(pickle.dumps(parse(Grammar(text))))
    return [(name, " ".join(words[first:stop])) for name, first, stop in parsed.tags(words)]


@pytest.mark.parametrize(
    ("text", "accepted", "refused"),
    [
        ("public <a> = go+ | stop;", ["go go", "stop"], ["go stop", "stop go", ""]),
        ("public <a> = [please] go* on;", ["on", "please go go on"], ["please", "go please on"]),
        ("public <a> = yes; public <b> = no; <c> = maybe;", ["yes", "no"], ["maybe", "yes no"]),
        ("public <a> = one <NULL> two | <VOID> three;", ["one two"], ["three"]),
        ("public <a> = stop | go and <a>;", ["stop", "go and go and stop"], ["go and", "stop stop"]),
        ("public <a> = x <b>; <b> = y | z <a>;", ["x y", "x z x y"], ["x z y"]),
        ("public <a> = <b> end; <b> = x [<b>];", ["x x x end"], ["x end end", "x x"]),
        ('public <a> = "New York" | "say \\"hi\\"; now";', ["new york", "say hi now"], ["new"]),
        ("public <a> = /1/ on | /0/ off;", ["on"], ["off"]),
        ("/** doc */ public /* x | */ <a> = a// b\n c/**/d;", ["a c d"], ["a b c d"]),
        ("grammar x.y; public <a> = <x.y.b> <y.b> <b>; <b> = b;", ["b b b"], ["b"]),
        ("public <1+2=3> = <a;b> public import; <a;b> = c;", ["c public import"], ["c"]),
        ("public <a> = Kitchen, 21 PM2.5 CAFE\u0301 I’d 24/7!;", ["kitchen 21 pm2.5 café i'd 24/7"], []),
        ("\ufeff#JSGF V1.0 UTF-8 en;\r\ngrammar g;\r// no\rpublic\t<a> = go;\r\n", ["go"], ["no"]),
    ],
)
def test_the_language_is_what_the_specification_says(text, accepted, refused):
    assert [cost(text, sentence) for sentence in accepted] == [0] * len(accepted)
    assert [cost(text, sentence) for sentence in refused] == [math.inf] * len(refused)


def test_a_weight_costs_its_ratio_to_the_heaviest():
    text = "public <a> = /8f/ small | / 2.0 / medium | /1e0/ (/3/ large | /1/ huge);"
    costs = [cost(text, size) for size in ("small", "medium", "large", "huge")]
    assert costs == pytest.approx([0, math.log(4), math.log(8), math.log(24)], abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("public <a> = x;\n<b> = y <c>;", "line 2, column 9: the rule <c> is not defined"),
        ("public <a> = <a> x | y;", "line 1, column 14: left recursion"),
        ("public <a> = x <b> y | z;\n<b> = w <a>;", "line 2, column 9: .*embedded recursion"),
        ("public <a> = x <a>*;", "column 16: .*embedded recursion"),
        ("public <a> = x\r\n<b> = y;", "line 2, column 5: .*lack its ';'"),
        ("public <a> = x", "column 15: expected ';'.*the end of the text"),
        ("public <a> = x | | y;", "column 18: expected a word"),
        ("public <a> = (x];", r"column 16: expected '\)'"),
        ("public <a> = ();", "column 15: expected a word"),
        ("public <a> = x {t;", "column 16: this tag is never closed"),
        ("public <a> = x; /* y", "column 17: this comment is never closed"),
        ('public <a> = "x;\n', "column 14: this quotation"),
        ("public <my rule> = x;", "column 8: .*holds no space"),
        ("public <a> = /1/ x | y;", "column 22: give a weight to every"),
        ("public <a> = /-1/ x | /1/ y;", "column 14: expected a weight"),
        ("public <a> = /nan/ x;", "column 14: expected a weight"),
        ("public <a> = /0/ x | /0/ y;", "above zero"),
        ("public <a> = x; <a> = y;", "column 17: the rule <a> is already defined"),
        ("public <NULL> = x;", "already defined"),
        ("#JSGF V2.0;", "expected the version V1.0"),
        ("grammar g;\nimport <com.x.*>;", r"line 2, column 8: cannot import '<com.x.\*>'"),
        ("public <a> = <other.b>; <b> = x;", "<other.b> is not defined"),
        ("<a> = x;", "no rule is public"),
        ("", "no rule is public"),
        ("turn on the light", "column 1: expected a rule"),
        ("public <a> = x <a>;", "allows no words"),
        ("public <a> = <NULL>;", "allows no words"),
    ],
)
def test_errors_name_the_place_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse(Grammar(text))


@pytest.mark.parametrize(
    ("text", "sentence", "expected"),
    [
        ("(a b {inner}) {outer} c", "a b c", [("inner", "b"), ("outer", "a b")]),
        ("((a | b) {n})+", "a b a", [("n", "a"), ("n", "b"), ("n", "a")]),
        ("(a | b)+ {n}", "a b a", [("n", "a b a")]),
        ("a {x} { y } {\\} \\\\}", "a", [("x", "a"), ("y", "a"), ("} \\", "a")]),
        ("[a] {x} b", "b", []),
        ("a {first} | a {second}", "a", [("first", "a")]),
        ("/1/ a {first} | /2/ a {second}", "a", [("second", "a")]),
        ("a+ {x} a+ {y}", "a a a", [("x", "a a"), ("y", "a")]),
        ("a {x} b | a {y} c", "a c", [("y", "a")]),
        ("a [<s> {rest}]", "a a a", [("rest", "a"), ("rest", "a a")]),
        ("a {x} b", "a", []),
    ],
)
def test_tags(text, sentence, expected):
    assert tags(f"public <s> = {text};", sentence) == expected


def test_long_right_recursion_needs_no_stack():
    assert len(tags("public <s> = (a [<s>]) {t};", "a " * 2000)) == 2000


def test_coffee_orders():
    text = data_path("corpora/orders-test/orders.jsgf").read_text()
    assert dict(tags(text, "brew a twelve ounce iced mocha with a bit of soy milk")) == {
        "size": "twelve ounce",
        "coffeeDrink": "iced mocha",
        "milkAmount": "a bit of soy milk",
    }


def test_a_phrase_list_holds_its_phrases_and_no_mixture_of_them():
    text = '\ufeff# Home\r\nTurn on the Wi-Fi.\r\n\r\n;;\r\n"turn\toff the light";\r\n#1 hit\r\n#1 hit'
    for sentence in "turn on the wi-fi", "turn off the light", "1 hit":
        assert cost(text, sentence, "phrases") == 0
    for sentence in "turn on the light", "turn on", "home", "":
        assert cost(text, sentence, "phrases") == math.inf


@pytest.mark.parametrize(
    ("text", "message"),
    [("go\nturn (on|off)", "line 2, column 9"), ("#JSGF V1.0;", "is JSGF"), ("\n# none\n", "no words")],
)
def test_a_phrase_list_is_not_a_grammar(text, message):
    with pytest.raises(InputError, match=message):
        parse(Grammar(text, "phrases"))


def test_phrases_share_beginnings_and_endings():
    text = "\n".join(f"call {name} at {place}" for name in ("al", "bo", "cy") for place in ("home", "work"))
    graph = parse(Grammar(text, "phrases")).graph
    assert (len(graph.final), len(graph.word)) == (5, 7)


@pytest.mark.parametrize(
    ("text", "sentence", "expected"),
    [
        ("(a | b)* a" + " (a | b)" * 30, "b a" + " b" * 30, 0),
        ("(/1/ a | /2/ z)+ x | a+ y", "a a a x", 3 * math.log(2)),
    ],
)
def test_a_grammar_without_a_small_deterministic_form_still_compiles(text, sentence, expected):
    graph = parse(Grammar(f"public <s> = {text};")).graph
    assert len(graph.word) < 200
    assert sentence_cost(graph, sentence.split()) == pytest.approx(expected, abs=1e-3)
    assert sentence_cost(graph, sentence.split()[:-1]) == math.inf


DOUBLING = "public <r0> = <r1>;" + "".join(f"<r{i}> = <r{i + 1}> <r{i + 1}>;" for i in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" " * (MAX_CHARACTERS + 1), "characters"),
        ("public <a> = " + "(" * 5000, "nested more than 50"),
        ("public <a> = x" + "+" * 5000 + ";", "nest more than 250"),
        ("public " + "".join(f"<r{i}> = x <r{i + 1}>;" for i in range(2000)) + "<r2000> = x;", "nest more"),
        (DOUBLING + "<r40> = x;", "written out"),
        ("public <a> = x {" + "t" * 2000 + "};", "tag is over"),
    ],
    ids=["length", "brackets", "operators", "references", "expansion", "tag"],
)
def test_limits(text, message):
    with pytest.raises(LimitError, match=message):
        parse(Grammar(text))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DOUBLING + "<r40> = x [<r40>];", "written out"),
        ("public <a> =" + "".join(f" [w{i}]" for i in range(5000)) + ";", "steps to build"),
    ],
    ids=["recursive expansion", "options"],
)
def test_limits_that_take_work_to_reach(text, message):
    with pytest.raises(LimitError, match=message):
        parse(Grammar(text))


def test_the_search_for_tags_is_bounded():
    parsed = parse(Grammar("public <a> = " + "|".join(f"a+ w{i} {{t}}" for i in range(1000)) + ";"))
    assert parsed.tags(["a", "w999"]) == [("t", 1, 2)]
    with pytest.raises(LimitError, match="too ambiguous"):
        parsed.tags(["a"] * 500 + ["w999"])
