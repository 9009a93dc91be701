"""Reads the text of an expression into a tree, with Python's precedence."""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from dpsolve import limits
from dpsolve.errors import InputError, Place

NUMBER = r"(?:\d+(?:_\d+)*(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(
    rf"""(?P<number>{NUMBER})|(?P<name>[^\W\d]\w*(?:\.[^\W\d]\w*)?|∞)|(?P<label>'[^']*'|"[^"]*")"""
    r"|\*\*|//|[<>=!]=|\.\.|\S"
)
_TYPOGRAPHIC = str.maketrans("−–—×·÷‘’“”\ufeff\u200b", "---**/''\"\"  ")
_SYNONYMS = {"**": "^", "≤": "<=", "≥": ">=", "≠": "!="}
KEYWORDS = frozenset({"if", "else", "and", "or", "not", "in"})
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "in")

_CHOICE, _OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _SIGN, _POWER, _INDEX = range(1, 11)
_BINDING = {
    "if": _CHOICE,
    "or": _OR,
    "and": _AND,
    "^": _POWER,
    "[": _INDEX,
    **dict.fromkeys([*COMPARISONS, "not"], _COMPARE),
    **dict.fromkeys(["+", "-"], _SUM),
    **dict.fromkeys(["*", "/", "//", "%"], _PRODUCT),
}
_COMMA = "Write decimals with a point, thousands with no mark, and a list in [square brackets]."
_SPLIT_NUMBER = re.compile(r",(\d{3},)*0\d\d(?!\d)")  # after the 1 of 1,000
POWERS = "Write a power as x^2, and a fraction as (1 + 1/2)."
_HINTS = {
    "=": "Compare with '=='.",
    "&": "Write 'and'.",
    "|": "Write 'or', or abs(x) for |x|.",
    "!": "Write 'not', or exp(lgamma(n + 1)) for a factorial.",
    "?": "Write a choice as 'a if condition else b'.",
    "if": "Write a choice as 'a if condition else b'.",
    "for": "There are no loops. sum(a * b) multiplies two lists item by item and adds them up.",
    ",": _COMMA,
    "..": "A range a..b is a domain and cannot be part of a formula. Write 'a <= x <= b'.",
    "in": "Quote a label that is also a word of the language: 'in'.",
    ":": "There are no slices. Pick one item, as in p[i].",
    "#": "Put the comment on a line of its own, outside the formula.",
    "'": "Close the quotes.",
    '"': "Close the quotes.",
}


class Span(NamedTuple):
    """The part of an expression's text that a node stands for, with its place in the file."""

    whole: str
    place: Place | None
    start: int
    stop: int

    @property
    def text(self) -> str:
        text = " ".join(self.whole[self.start : self.stop].split())
        return text if len(text) <= 60 else text[:57] + "..."

    def error(self, cause: str, hint: str = "") -> InputError:
        """An error that underlines this part, or the whole value if YAML's quoting or folding has changed its text."""
        place = self.place
        if place and (found := place.text.find(self.whole, max(place.column - 1, 0))) >= 0:
            place = place._replace(column=found + self.start + 1, width=max(self.stop - self.start, 1))
        return InputError(cause, hint, place)


class Node:
    """An operation on `args`; or a "number", "label" or "name", which is then in `atom`. Equal only to itself."""

    __slots__ = ("args", "atom", "op", "span")

    def __init__(self, op: str, args: tuple[Node, ...], span: Span, atom: str = "") -> None:
        self.op, self.args, self.span, self.atom = op, args, span, atom


def walk(roots: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """The nodes below the roots in post-order, each once. The search does not enter `known` nodes."""
    order: dict[Node, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, ready = stack.pop()
        if ready:
            order[node] = None
        elif node not in order and node not in known:
            stack += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return list(order)


class Parser:
    """Precedence climbing. `token` is the next token's text, or its kind for a number, name or label."""

    def __init__(self, text: str, place: Place | None) -> None:
        if len(text) > limits.EXPRESSION_LENGTH:
            cause = f"this expression has {len(text):,} characters; the limit is {limits.EXPRESSION_LENGTH:,}"
            raise InputError(cause, "Put long lists of numbers in params.", place)
        self.text, self.place = text, place
        self.matches = _TOKEN.finditer(text.translate(_TYPOGRAPHIC))
        self.token = self.word = ""
        self.start = self.stop = self.last_stop = self.depth = 0
        self.advance()

    def advance(self) -> str:
        word, self.last_stop = self.word, self.stop
        if match := next(self.matches, None):
            self.word, (self.start, self.stop) = _SYNONYMS.get(match[0], match[0]), match.span()
            self.token = self.word if self.word in KEYWORDS else match.lastgroup or self.word
        else:
            self.token = self.word = ""
        return word

    def accept(self, token: str) -> bool:
        if found := self.token == token:
            self.advance()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'" if token else "an operator")

    def unexpected(self, wanted: str) -> InputError:
        here, whole = self.span(self.start, self.stop), self.span(0, len(self.text)).text
        if not self.token:
            return here.error(f"the expression '{whole}' ends where {wanted} should follow")
        product = "Write a product with '*'." if self.token in ("name", "number", "(") else ""
        product = POWERS if self.token == "name" and self.word[0].isnumeric() else product
        return here.error(f"expected {wanted} but found '{here.text}' in '{whole}'", _HINTS.get(self.word, product))

    def span(self, start: int, stop: int) -> Span:
        return Span(self.text, self.place, start, stop)

    def node(self, op: str, start: int, *args: Node, atom: str = "") -> Node:
        return Node(op, args, self.span(start, self.last_stop), atom)

    def expression(self, binding: int = _CHOICE) -> Node:
        """Reads on for as long as operators bind at least this tightly."""
        start, self.depth = self.start, self.depth + 1
        if self.depth > limits.EXPRESSION_DEPTH:
            cause = f"this expression is nested more than {limits.EXPRESSION_DEPTH} deep"
            raise self.span(start, self.stop).error(cause, "Look values up in a list in params instead.")
        left = self.operand()
        while _BINDING.get(self.token, 0) >= binding:
            left = self.comparisons(left, start) if _BINDING[self.token] == _COMPARE else self.infix(left, start)
        self.depth -= 1
        return left

    def operand(self) -> Node:
        start, token = self.start, self.token
        if token not in ("number", "label", "name", "not", "-", "+", "(", "["):
            raise self.unexpected("a value")
        if token == "number" and re.fullmatch(r"[1-9]\d{0,2}", self.word) and _SPLIT_NUMBER.match(self.text, self.stop):
            raise self.span(start, self.stop + 4).error("the comma splits this number in two", _COMMA)
        word = self.advance()
        if token == "name" and self.accept("("):
            return self.node("call", start, *self.items(")"), atom=word)
        if token in ("number", "label", "name"):
            return self.node(token, start, atom=word[1:-1] if token == "label" else word)
        if token == "[":
            return self.node("list", start, *self.items("]"))
        if token == "(":
            first = self.expression()
            if self.accept(","):
                return self.node("list", start, first, *self.items(")"))
            self.expect(")")
            return first
        operand = self.expression(_NOT if token == "not" else _SIGN)
        return operand if token == "+" else self.node("not" if token == "not" else "negate", start, operand)

    def infix(self, left: Node, start: int) -> Node:
        op = self.advance()
        if op == "[":
            if self.token == "]":
                raise self.unexpected("an index")
            earlier = left.args if left.op == "index" else (left,)  # M[i][j] is M[i, j]
            return self.node("index", start, *earlier, *self.items("]"))
        if op == "if":
            condition = self.expression(_OR)
            self.expect("else")
            return self.node("if", start, condition, left, self.expression())
        return self.node(op, start, left, self.expression(_SIGN if op == "^" else _BINDING[op] + 1))

    def comparisons(self, left: Node, start: int) -> Node:
        """a < b < c is a < b and b < c."""
        chain = None
        while _BINDING.get(self.token) == _COMPARE:
            op = self.advance()
            if op == "not":
                self.expect("in")
            right = self.expression(_SUM)
            test = self.node("in" if op == "not" else op, start, left, right)
            test = self.node("not", start, test) if op == "not" else test
            chain, left = self.node("and", start, chain, test) if chain else test, right
        return chain or left

    def items(self, closing: str) -> list[Node]:
        items = []
        while self.token != closing:
            items.append(self.expression())
            if not self.accept(","):
                break
        self.expect(closing)
        return items
