"""The syntax of the JSpeech Grammar Format (W3C Note, 5 June 2000): from text to rules."""

import math
import re
from dataclasses import dataclass, field
from typing import NoReturn

from thinvoice_server.language.text import tokens
from thinvoice_shared.errors import InputError, LimitError, ThinvoiceError

MAX_BRACKETS = 50
"""Open at once."""
MAX_ITEMS = 1_000_000
"""Words, references and operators: as written, and again once references are replaced by their rules."""
MAX_TAG_LETTERS = 1000


@dataclass(slots=True)
class Series:
    """Items one after another. With none it is <NULL>."""

    items: list["Item"]


@dataclass(slots=True)
class Choice:
    """Alternatives, each with its cost in nats. With none it is <VOID>."""

    alternatives: list[tuple["Item", float]]


@dataclass(slots=True)
class Repeat:
    """One or more times."""

    item: "Item"


@dataclass(slots=True)
class Tagged:
    item: "Item"
    name: str


@dataclass(slots=True)
class Reference:
    name: str
    offset: int


Item = str | Series | Choice | Repeat | Tagged | Reference
_NULL, _VOID = Series([]), Choice([])
_SPECIAL_RULES: dict[str, Item] = {"NULL": _NULL, "VOID": _VOID}


@dataclass
class Rule:
    body: Item
    public: bool
    size: int
    """In items, with a reference counting as one."""
    references: list[Reference]


@dataclass
class Rules:
    """A grammar in which every reference names a rule."""

    text: str
    by_name: dict[str, Rule] = field(default_factory=dict)

    def fail(self, offset: int, problem: str, kind: type[ThinvoiceError] = InputError) -> NoReturn:
        line, column = self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)
        raise kind(f"grammar, line {line}, column {column}: {problem}")


def parse_jsgf(text: str) -> Rules:
    """The header and the grammar's name may be left out. Lines end in "\\n"."""
    return _Parser(text).grammar()


_LEXEME = re.compile(
    r"""(?: \s++ | //[^\n]*+ | /\*.*?\*/ )*+
    (?: (?P<word> [^\s;=|*+<>()\[\]{}"/] (?: [^\s;=|*+<>()\[\]{}"/]++ | /(?![/*]) )*+ )
      | (?P<symbol> [;=|*+()\[\]] )
      | (?P<rule> <[^\s<>]++> )
      | (?P<tag> \{ (?: [^\\}]++ | \\. )*+ \} )
      | (?P<quoted> " (?: [^\\"\n]++ | \\. )*+ " )
      | (?P<weight> /[^/*\n]++/ )
      | (?P<end> \Z )
      | (?P<stray> /\* | . ) )""",
    re.VERBOSE | re.DOTALL,
)
_STRAY = {
    "/*": "this comment is never closed with */",
    "/": "a weight is a number between slashes, such as /2.5/",
    "{": "this tag is never closed with }",
    '"': "this quotation is not closed on its line",
    "<": "a rule's name stands between < and >, and holds no space",
}
_ESCAPE = re.compile(r"""\\([\\}"])""")
_ITEM_STARTS = frozenset(["word", "quoted", "rule", "(", "["])
_OPERATORS = frozenset(["*", "+", "tag"])


class _Parser:
    """Recursive descent. `kind`, `text` and `offset` describe the next lexeme; a symbol is its own kind."""

    def __init__(self, text: str) -> None:
        self.rules = Rules(text)
        self.lexemes = _LEXEME.finditer(text)
        self.qualifiers = {""}
        self.references: list[Reference] = []
        self.size = 0
        self.kind, self.text, self.offset = "", "", 0
        self.take()

    def take(self) -> str:
        taken, lexeme = self.text, next(self.lexemes)
        kind = lexeme.lastgroup or ""
        self.text, self.offset = lexeme[kind], lexeme.start(kind)
        self.kind = self.text if kind == "symbol" else kind
        if kind == "stray":
            self.rules.fail(self.offset, _STRAY.get(self.text, f"{self.text!r} closes nothing"))
        return taken

    def expect(self, kind: str, wanted: str) -> str:
        if self.kind != kind:
            self.unexpected(wanted)
        return self.take()

    def unexpected(self, wanted: str) -> NoReturn:
        found = "the end of the text" if self.kind == "end" else repr(self.text[:40])
        hint = "; does the rule before this one lack its ';'?" if self.kind == "=" else ""
        self.rules.fail(self.offset, f"expected {wanted}, found {found}{hint}")

    def keyword(self, word: str) -> bool:
        return self.text.lower() == word and bool(self.take())

    def grammar(self) -> Rules:
        if self.keyword("#jsgf"):
            if not self.keyword("v1.0") and not self.keyword("1.0"):
                self.unexpected("the version V1.0")
            for _ in "encoding", "locale":
                if self.kind == "word" and self.text != "grammar":
                    self.take()
            self.expect(";", "';' after the header")
        if self.keyword("grammar"):
            name = self.expect("word", "the grammar's name")
            self.qualifiers |= {name, name.rpartition(".")[2]}
            self.expect(";", "';' after the grammar's name")
        while self.kind != "end":
            self.rule()
        for rule in self.rules.by_name.values():
            for reference in rule.references:
                if reference.name not in self.rules.by_name:
                    self.rules.fail(reference.offset, f"the rule <{reference.name[:60]}> is not defined")
        if not any(rule.public for rule in self.rules.by_name.values()):
            self.rules.fail(
                self.offset, "no rule is public; write 'public' before the one that may be spoken"
            )
        return self.rules

    def rule(self) -> None:
        if self.keyword("import"):
            self.rules.fail(
                self.offset, f"cannot import {self.text[:60]!r}; copy its rules into this grammar"
            )
        public = self.keyword("public")
        offset = self.offset
        name = self.local_name(self.expect("rule", "a rule such as 'public <command> = yes | no;'"))
        if name in self.rules.by_name or name in _SPECIAL_RULES:
            self.rules.fail(offset, f"the rule <{name[:60]}> is already defined")
        self.expect("=", "'='")
        self.references, size_before = [], self.size
        body = self.choice(0)
        self.expect(";", "';' at the end of the rule")
        self.rules.by_name[name] = Rule(body, public, self.size - size_before, self.references)

    def local_name(self, bracketed: str) -> str:
        qualifier, _, name = bracketed[1:-1].rpartition(".")
        return name if qualifier in self.qualifiers else bracketed[1:-1]

    def choice(self, brackets: int) -> Item:
        offset, weighted = self.offset, self.kind == "weight"
        alternatives = []
        while True:
            if (self.kind == "weight") != weighted:
                self.rules.fail(self.offset, "give a weight to every alternative of a set, or to none")
            weight = self.weight() if weighted else 1.0
            alternatives.append((self.series(brackets), weight))
            if self.kind != "|":
                break
            self.take()
        heaviest = max(weight for _, weight in alternatives)
        if heaviest == 0:
            self.rules.fail(offset, "at least one weight of a set must be above zero")
        if len(alternatives) == 1:
            return alternatives[0][0]
        return Choice(
            [(item, math.log(heaviest) - math.log(weight)) for item, weight in alternatives if weight]
        )

    def weight(self) -> float:
        try:
            weight = float(self.text.strip("/ \t").rstrip("fFdD"))  # as Java writes floats
        except ValueError:
            weight = math.nan
        if not 0 <= weight < math.inf:
            self.unexpected("a weight of zero or more, such as /2.5/")
        self.take()
        return weight

    def series(self, brackets: int) -> Item:
        items = [self.item(brackets)]
        while self.kind in _ITEM_STARTS:
            items.append(self.item(brackets))
        return items[0] if len(items) == 1 else Series(items)

    def item(self, brackets: int) -> Item:
        item = self.operand(brackets)
        while self.kind in _OPERATORS:
            self.count(1)
            if self.kind == "tag":
                if len(self.text) > MAX_TAG_LETTERS + 2:
                    self.rules.fail(
                        self.offset, f"this tag is over {MAX_TAG_LETTERS} letters long", LimitError
                    )
                item = Tagged(item, _ESCAPE.sub(r"\1", self.take()[1:-1]).strip())
            else:
                item = Repeat(item) if self.take() == "+" else _optional(Repeat(item))
        return item

    def operand(self, brackets: int) -> Item:
        kind, offset = self.kind, self.offset
        if kind not in _ITEM_STARTS:
            self.unexpected("a word, a <rule> or a bracket")
        if kind in ("word", "quoted"):
            words = tokens(self.take())
            self.count(len(words) or 1)
            return words[0] if len(words) == 1 else Series([*words])
        self.count(1)
        if kind == "rule":
            name = self.local_name(self.take())
            if name in _SPECIAL_RULES:
                return _SPECIAL_RULES[name]
            self.references.append(Reference(name, offset))
            return self.references[-1]
        if brackets == MAX_BRACKETS:
            self.rules.fail(offset, f"brackets are nested more than {MAX_BRACKETS} deep", LimitError)
        self.take()
        inner = self.choice(brackets + 1)
        closing = ")" if kind == "(" else "]"
        self.expect(closing, repr(closing))
        return inner if kind == "(" else _optional(inner)

    def count(self, items: int) -> None:
        self.size += items
        if self.size > MAX_ITEMS:
            self.rules.fail(self.offset, f"the grammar has more than {MAX_ITEMS:,} items", LimitError)


def _optional(item: Item) -> Item:
    return Choice([(item, 0.0), (_NULL, 0.0)])
