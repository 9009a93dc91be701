"""The steps of variable elimination for one order of the noise, read from the dependence graph."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from dpsolve.kinds.system.formulas import System
from dpsolve.kinds.system.noise import Noise
from dpsolve.kinds.system.terms import Level, Term, below, formula, frontier, operation


class Roots(NamedTuple):
    """What a step of the system, or of the elimination, works out."""

    moves: dict[int, Term]  # next values, by the number of the state variable
    rewards: list[Term]  # the summands that depend on the noise
    end: Term | None

    @property
    def terms(self) -> list[Term]:
        return [*self.moves.values(), *self.rewards, *filter(None, [self.end])]


class Entry(NamedTuple):
    """An axis that exists before any noise is drawn."""

    terms: list[Term]
    variables: list[Term]  # the state variables and action digits that determine them, in the order of the file
    # For a single whole term that is a part of the state plus a part of the action: those two parts. Its position is
    # then a sum too, and needs no table over the pairs.
    addends: tuple[Term, Term] | None = None


class Join(NamedTuple):
    """One step. Axes are numbered: first the entries, and then one for each step."""

    noise: Noise | None
    axes: list[int]
    roots: Roots
    kept: list[Term]  # the terms of the new axis, which also remembers the next values found so far


class Schedule(NamedTuple):
    entries: list[Entry]
    joins: list[Join]

    def lifetime(self, axis: int) -> int:
        """The step that joins an axis; past the last one for an axis of V itself."""
        return next((number for number, join in enumerate(self.joins) if axis in join.axes), len(self.joins))


def summands(term: Term) -> list[Term]:
    """Terms that add up to this one. Constant factors are multiplied out."""
    found: dict[Term, list[Term]] = {}
    for part in below([term]):
        found[part] = [part]
        if any(arg.value.labelled or arg.value.keys for arg in part.args):
            continue
        match part.op, part.args:
            case "+", (left, right):
                pieces = found[left] + found[right]
            case ("-", (*_, right)) | ("negate", (right,)):
                negated = [operation("negate", [piece], part.span) for piece in found[right]]
                pieces = found[part.args[0]] + negated if part.op == "-" else negated
            case "*", (left, right) if _is_factor(left):
                pieces = [operation("*", [left, piece], part.span) for piece in found[right]]
            case "*" | "/", (left, right) if _is_factor(right):
                pieces = [operation(part.op, [piece, right], part.span) for piece in found[left]]
            case _:
                continue
        if len({piece.uses for piece in pieces}) > 1 and len(pieces) <= 64:
            found[part] = pieces
    return found[term]


def _is_factor(term: Term) -> bool:
    return term.level == Level.CONSTANT and 0 < abs(float(term.value.data)) < float("inf")


def variables_of(system: System, terms: Iterable[Term]) -> list[Term]:
    """The state variables and action digits that some terms use, in the order of the file."""
    used = frozenset().union(*(term.uses for term in terms))
    states = [state.term for state in system.states if {state.term, system.state_number} & used]
    return states + [action.digit for action in system.actions if action.digit in used]


def schedule(system: System, roots: Roots, order: Sequence[Noise], by_sums: bool) -> Schedule:
    """With `by_sums`, a term of both the state and the action is an entry only if it is a sum of two addends."""
    addends = _addends(roots.terms + _arguments(order)) if by_sums else {}

    def is_entry(term: Term) -> bool:
        return not term.noise and (not by_sums or term in addends or not _is_mixed(term))

    terms = frontier(roots.terms + _arguments(order), is_entry)
    entries = _entries(system, [term for term in terms if term not in addends])
    entries += [Entry([term], variables_of(system, [term]), addends[term]) for term in terms if term in addends]
    held = dict(enumerate(entry.terms for entry in entries))
    joins: list[Join] = []

    def join(noise: Noise | None, needed: list[Term], later: Sequence[Noise]) -> None:
        nonlocal roots
        read = set(frontier(needed, {term for terms in held.values() for term in terms}.__contains__))
        axes = [axis for axis, terms in held.items() if not read.isdisjoint(terms)]
        known = {term for axis in axes for term in held.pop(axis)} | ({noise.digit} if noise else set())
        elsewhere = {term for terms in held.values() for term in terms}
        ready = _computable(roots.terms + _arguments(later), known, elsewhere)
        done, roots = _split(roots, ready)
        wanted = frontier(roots.terms + _arguments(later), (ready | elsewhere).__contains__)
        held[len(entries) + len(joins)] = kept = [term for term in wanted if term in ready]
        joins.append(Join(noise, axes, done, kept))

    for place, noise in enumerate(order):
        later = order[place + 1 :]
        known_next = frontier(roots.terms + _arguments(later), partial(_avoids, {each.digit for each in later}))
        join(noise, [term for term in known_next if noise.digit in term.uses] + _arguments([noise]), later)
    while roots.terms:
        join(None, [roots.end or roots.terms[0]], ())
    return Schedule(entries, joins)


def _avoids(digits: set[Term], term: Term) -> bool:
    return digits.isdisjoint(term.uses)


def _arguments(noise: Iterable[Noise]) -> list[Term]:
    return [term for each in noise for term in (*each.arguments, each.width)]


def _is_mixed(term: Term) -> bool:
    return {Level.STATE, Level.ACTION} <= {variable.level for variable in term.uses}


def _addends(roots: list[Term]) -> dict[Term, tuple[Term, Term]]:
    """The whole terms that are a part of the state plus a part of the action, with those two parts."""
    found: dict[Term, tuple[Term, Term]] = {}
    for term in below(roots):
        if term.op in ("+", "-") and term.whole and not (term.noise or term.value.keys) and _is_mixed(term):
            if any(arg.value.labelled or (_is_mixed(arg) and arg not in found) for arg in term.args):
                continue
            zero = formula("0", term.span)
            left, right = (found.get(a) or ((zero, a) if a.level == Level.ACTION else (a, zero)) for a in term.args)
            found[term] = (
                operation(term.op, [left[0], right[0]], term.span),
                operation(term.op, [left[1], right[1]], term.span),
            )
    return found


def _entries(system: System, terms: list[Term]) -> list[Entry]:
    """The terms, in sets that share no variable."""
    entries: list[Entry] = []
    for term in terms:
        own = set(variables_of(system, [term]))
        joined = [other for entry in entries if not own.isdisjoint(entry.variables) for other in entry.terms] + [term]
        entries = [entry for entry in entries if own.isdisjoint(entry.variables)]
        entries.append(Entry(joined, variables_of(system, joined)))
    in_the_file = variables_of(system, terms)
    return sorted(entries, key=lambda entry: in_the_file.index(entry.variables[-1]))


def _computable(roots: list[Term], known: set[Term], elsewhere: set[Term]) -> set[Term]:
    ready = set(known)
    for term in below(roots, known | elsewhere):
        if term.level <= Level.TIME or (term.args and ready.issuperset(term.args)):
            ready.add(term)
    return ready


def _split(roots: Roots, ready: set[Term]) -> tuple[Roots, Roots]:
    """The roots that are worked out now, and the rest.

    An outcome that ends the run is dropped, so it must have been paid. Its next values do not matter, so they wait.
    """
    paid, unpaid = ([term for term in roots.rewards if (term in ready) == now] for now in (True, False))
    if roots.end and (unpaid or roots.end not in ready):
        return Roots({}, paid, None), roots._replace(rewards=unpaid)
    moved, unmoved = ({i: term for i, term in roots.moves.items() if (term in ready) == now} for now in (True, False))
    return Roots(moved, paid, roots.end), Roots(unmoved, unpaid, None)
