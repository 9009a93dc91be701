"""The keys that every kind of problem has."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from dpsolve.io.located import Fields, Node, Text
from dpsolve.io.spec import Flag, MapOf, Scalar, Spec, Value, read_later


class SolverSpec(Spec):
    """Defaults for the command-line options of the same names."""

    method: Scalar | None = None
    tol: Scalar | None = None
    rtol: Scalar | None = None
    iterations: Scalar | None = None
    stop_change: Scalar | None = None
    max_iter: Scalar | None = None
    init: Value | None = None
    init_policy: Value | None = None


class ProblemSpec(Spec):
    default_gamma: ClassVar[float | None] = None  # for a file that states no criterion; None makes that an error

    kind: Scalar
    name: Scalar | None = Field(None, description="A title for the output.")
    description: Scalar | None = None
    params: MapOf[Value] = Field({}, description="Named numbers, lists, tables or mappings; --set replaces one.")
    gamma: Scalar | None = Field(None, description="The discount, from 0 to 1.")
    discount: Scalar | None = Field(None, description="Another name for gamma.")
    horizon: Scalar | None = Field(None, description="The number of decisions, T; in continuous time, its length.")
    average: Annotated[Flag, Field(description="Optimise the long-run average per step.")] = False
    start: Value | None = Field(None, description="The state whose value is the headline, or {distribution: ...}.")
    solver: Annotated[Node, read_later(SolverSpec.model_json_schema)] | None = None

    @property
    def time_is_continuous(self) -> bool:
        return False


class Payoffs(Spec):
    """The block under `cost` or `reward`. Anything else given there is short for {step: ...}."""

    step: Value | None = Field(None, description="Paid for each step, from the state being left.")
    final: Value | None = Field(None, description="Paid once, in the state reached at the horizon.")

    @classmethod
    def expand(cls, node: Node) -> Fields:
        if isinstance(node, Fields) and any(key in cls.model_fields for key in node):
            return node
        return Fields({Text("step").beside(node): node}).beside(node)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> dict[str, Any]:
        short = {"propertyNames": {"not": {"enum": list(cls.model_fields)}}}
        return {"anyOf": [super().__get_pydantic_json_schema__(core_schema, handler), short]}


BLOCK_KEYS = ("step", "final", "move", "enter", "bump")


class FiniteSpec(ProblemSpec):
    """A problem with finitely many states. A kind with more in its block narrows `cost` and `reward`."""

    cost: Payoffs | None = Field(None, description="What is minimised.")
    reward: Payoffs | None = Field(None, description="What is maximised.")
    report: MapOf[Value] = Field({}, description="Named formulas, whose long-run means 'chain' and 'simulate' give.")

    @property
    def payoffs(self) -> Payoffs | None:
        return self.cost or self.reward

    @property
    def objective(self) -> Literal["cost", "reward"]:
        if self.cost and self.reward:
            later = max("cost", "reward", key=lambda word: self.written.key(word).line)
            raise self.error(later, "a file has either 'cost' or 'reward', not both", "A cost is minus a reward.")
        if not self.payoffs:
            hint = "Add 'cost: ...' to minimise, or 'reward: ...' to maximise; 0 will do."
            raise self.error("kind", "the file has neither 'cost' nor 'reward'", hint)
        return "cost" if self.cost else "reward"
