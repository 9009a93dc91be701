"""What the names in a system's formulas stand for: variables, `let`, params and labels."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial

import numpy as np

from dpsolve import arithmetic, expr, limits
from dpsolve.errors import InputError, did_you_mean
from dpsolve.expr import CONSTANTS, Expression, syntax, values
from dpsolve.expr.syntax import KEYWORDS, Span
from dpsolve.expr.values import LabelCodes
from dpsolve.io.located import NUMBER, Fields, Items, Node, Text
from dpsolve.kinds.context import Context, is_file
from dpsolve.kinds.system.terms import Level, Term, constant, formula, link, operation

_WORDS = re.compile(r"[^()\[\]*^<>=]*")  # what a label may look like
_LEVEL_NAMES = {Level.TIME: "the time", Level.STATE: "the state", Level.ACTION: "the action", Level.NOISE: "the noise"}


def span_of(node: Node) -> Span:
    """Where a value was written, as formulas keep it."""
    text = str(node) if isinstance(node, Text) else "{...}"
    if isinstance(node, Items):
        text = f"[{', '.join(span_of(item).whole for item in node[:30])}]"
    return Span(text, node.place, 0, len(text))


class Names:
    """Resolves names to terms. A name is defined when it is first used, so `let` may be written in any order."""

    def __init__(self, context: Context, declared: Iterable[Text]) -> None:
        self.context = context
        self.declared: dict[str, Text] = {}
        for name in declared:
            self._declare(name)
        self.codes = LabelCodes()
        self.definitions: dict[str, Callable[[], Term]] = {}
        self.terms: dict[str, Term] = {}
        self.labels: dict[str, None] = {}  # those that domains list
        self._keys = dict.fromkeys(values.labels_in(list(context.params.values())))
        self.used: set[str] = set()  # the variables that formulas mention
        self._open: list[str] = []

    def _declare(self, name: Text) -> None:
        if not re.fullmatch(r"[^\W\d]\w*", name) or name in KEYWORDS:
            hint = "Use letters, digits and _, starting with a letter, and none of: " + ", ".join(sorted(KEYWORDS))
            raise name.error(f"{name.shown} cannot name a variable", hint + ".")
        if name in self.declared or name in self.context.params:
            other = f"defined on line {self.declared[name].line + 1}" if name in self.declared else "a param"
            raise name.error(f"{name.shown} is also {other}", "Rename one of the two.")
        self.declared[name] = name

    def note_labels(self, items: Sequence[Node], formulas: bool, quotes_count: bool = False) -> None:
        """Tells the labels in a list from its numbers. With `formulas`, these may use variables."""
        texts = [item for item in items if isinstance(item, Text) and not NUMBER.fullmatch(item)]
        labels = [text for text in texts if not self._is_formula(text)]
        if quotes_count and len(texts) == len(items) and all(text.style and text.isidentifier() for text in texts):
            labels = texts
        elif labels:  # then T in [H, T] is one too
            labels += [text for text in texts if text.isidentifier()]
        elif not formulas or all(isinstance(item, Text) and item in self.declared for item in items):
            labels = [text for text in texts if text in self.declared and text not in self.definitions]
        for label in labels:
            if label in self.declared and label not in self.definitions:  # a `let` may share its name
                raise label.error(f"the label {label.shown} is also the name of a variable", "Rename one of the two.")
            self.labels[str(label)] = None

    def _is_formula(self, text: Text) -> bool:
        if not text.strip():
            raise text.error("a value is missing here")
        if re.fullmatch(r"[^.]+\.\.[^.]+", text):
            raise text.error("a range cannot be an item of a list", f"Write {text} without the brackets.")
        if re.fullmatch(r"\d+(-\d+)+", text):  # a score such as 1-0
            return False
        if not (text.style or _WORDS.fullmatch(text)):
            return True
        try:
            names = expr.parse(text).names
        except InputError:
            return False
        scopes = ("t",), CONSTANTS, self.context.scope, self.declared, () if text in names else self._keys
        known = [any(name in scope for scope in scopes) for name in names]
        return all(known) or (any(known) and bool(re.search(r"[+*/^(\[]| - ", text)))  # then the rest are typos

    def term(self, name: str, used_at: Span) -> Term:
        if name not in self.terms:
            if name in self._open:
                circle = " uses ".join([*self._open[self._open.index(name) :], name])
                raise used_at.error(f"'{name}' depends on itself: {circle}", "Break the cycle.")
            if len(self._open) > 2 * limits.NESTING:
                cause = f"this is a chain of more than {2 * limits.NESTING} names, each defined further down"
                raise used_at.error(cause, "Put each name in 'let' below those that it uses.")
            self._open.append(name)
            self.terms[name] = self.definitions[name]()
            self._open.pop()
        return self.terms[name]

    def forget_params(self, kept: Container[str]) -> None:
        """Drops the terms that were built from params that have since changed, except those of the `kept` names."""
        self.terms = {name: term for name, term in self.terms.items() if name in kept}
        self._keys = dict.fromkeys(values.labels_in(list(self.context.params.values())))

    def _has_value(self, name: str) -> bool:
        return name in self.context.scope or name in self.terms or name in self.definitions

    def _resolve(self, node: syntax.Node, as_labels: Container[syntax.Node]) -> Term:
        name = node.atom
        if node.op == "label" or node in as_labels or (name in self.labels and not self._has_value(name)):
            return constant(self.codes.constant(name), node.span)
        if name in self.terms or name in self.definitions:
            self.used.add(name)
            return self.term(name, node.span)
        if name in self.declared:
            raise node.span.error(f"the domain of a state cannot depend on '{name}'", "Use 'exclude' for that.")
        self.context.reads_criterion |= name in ("gamma", "T")
        scope = self.context.scope
        if name not in scope:  # it may be a misspelling of any of these
            for label in self.labels:
                if not label.isidentifier() and node.span.whole.startswith(label, node.span.start):
                    raise node.span.error(f"the label '{label}' is not one word", f"Write it in quotes: '{label}'.")
            writable = (known for known in (*self.terms, *self.definitions) if " " not in known)
            scope = {known: known for known in (*writable, *self.labels)} | scope
        return constant(expr.look_up(node, scope, {}, self.codes), node.span)

    def link(self, given: Node | Expression, as_number: bool = False) -> Term:
        """A formula or a list of them, whose value may be a table."""
        if isinstance(given, Items):
            given.check_thousands()
            return operation("list", [self.link(item, as_number) for item in given], span_of(given))
        if isinstance(given, Text) and (NUMBER.fullmatch(given) or (given in self.labels and not as_number)):
            return constant(self.codes.constant(str(given)), span_of(given))
        if isinstance(given, Text) and given.lstrip("+-").lower() == ".inf":
            return constant(self.codes.constant(self.context.evaluate(given)), span_of(given))
        parsed = given if isinstance(given, Expression) else self.context.expression(given)
        for node in (node for node in parsed.nodes if node.op == "label" and not NUMBER.fullmatch(node.atom)):
            if node.atom not in self.labels and node.atom not in self._keys:
                hint = did_you_mean(node.atom, self.labels | self._keys)
                raise node.span.error(f"unknown label {node.span.text}", hint)
        both = {name for name in parsed.names if name in self.labels and self._has_value(name)}
        as_labels = parsed.label_uses(both, self._keys, as_number, lambda side: self.link(Expression(side)).value)
        return link(parsed, partial(self._resolve, as_labels=as_labels))

    def value(self, given: Node | Expression, as_number: bool = False) -> Term:
        """A formula for one number or label."""
        term = self.link(given, as_number)
        expr.check_single(_span(given), term.value)
        return term

    def number(self, given: Node | Expression) -> Term:
        term = self.value(given, as_number=True)
        return formula("x + 0", _span(given), x=term) if term.value.labelled else term

    def fixed(self, node: Node) -> Text:
        """A constant formula, which may use `let`, as the text of its value."""
        restrict([term := self.number(node)], (), node, "this")
        return Text(arithmetic.to_text(float(self.without_faults(term).value.data))).beside(node)

    def without_faults(self, term: Term) -> Term:
        """The term of a constant that is certain to be used. Any fault in it is raised now."""
        for fault in term.value.faults:
            raise self.codes.error(fault)
        return term

    def condition(self, given: Node) -> Term:
        term = self.value(given, as_number=True)
        return term if term.value.data.dtype == bool else formula("not not x", span_of(given), x=term)

    def table(self, node: Node, hint: str, as_number: bool = False) -> Term:
        """A list of values or formulas, a formula for a list, or a file."""
        span = span_of(node)
        if is_file(node):
            term = constant(self.codes.constant(np.atleast_1d(self.context.array(node).squeeze())), span)
        elif isinstance(node, Fields) or (isinstance(node, Text) and node.is_null):
            raise node.error("expected a list here", hint)
        else:
            term = self.link(node, as_number)
        if len(term.value.keys) != 1 or not term.value.table_shape[0]:
            raise node.error(f"expected a list of one or more values, not '{span.text}'", hint)
        return term

    def levels(self, node: Node, hint: str) -> Term:
        """The list of the values that a variable takes."""
        term = self.table(node, hint)
        if term.value.keys[0] is not None:
            raise node.error("expected a list here, not a mapping", hint)
        return self.without_faults(term)


def restrict(terms: Iterable[Term], allowed: Sequence[Level], node: Node, what: str) -> None:
    """Refuses terms that depend on a variable whose level is not among those `allowed`."""
    if wrong := [(used.level, used.atom) for term in terms for used in term.uses if used.level not in allowed]:
        level, name = max(wrong)
        known = ", ".join(["params", *(_LEVEL_NAMES[level] for level in allowed)])
        raise node.error(f"{what} cannot depend on {_LEVEL_NAMES[level]} '{name}'", f"It can use only: {known}.")


def _span(given: Node | Expression) -> Span:
    return given.tree.span if isinstance(given, Expression) else span_of(given)
