"""A solution as a page: the iterations, then the values and the policy, then how far they can be trusted."""

from dpsolve.model.solution import Solution
from dpsolve.views.document import Document, Heading, Note
from dpsolve.views.names import criterion_words
from dpsolve.views.solution_data import data, records
from dpsolve.views.style import Style, bound, counted
from dpsolve.views.tables import Layer, by_state, policy_cells, value_cells

__all__ = ["data", "document", "records", "verdict"]


def document(solution: Solution, style: Style) -> Document:
    problem = solution.problem
    values = Layer("value", value_cells(solution.values, style.numbers(solution.values)))
    policy = Layer("policy", policy_cells(problem, solution.decisions), align="c")
    heading = Heading(criterion_words(problem.criterion, problem.objective))
    return [heading, by_state(problem, [values, policy]), *verdict(solution)]


def verdict(solution: Solution) -> list[Note]:
    return [Note(f"{solution.method}: {counted(solution.iterations, 'iteration')}, {bound(solution.error_bound)}")]
