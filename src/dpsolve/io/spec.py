"""The types that specs are made of, and the step from pydantic's findings to located errors.

A field's value keeps its place: `Scalar` is a `Text` (a name, a number or an expression, not yet evaluated),
`Value` is anything, and a `Spec` knows the mapping that it was read from. Lists and mappings are `ListOf[X]`
and `MapOf[X]`; a choice of words is `one_of(...)`. Use `Value` where there are several shapes, not a union.
A validator may raise InputError, or ValueError to have the place filled in.
"""

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, GetPydanticSchema, ValidationError, model_validator
from pydantic_core import core_schema
lazy from pydantic_core import ErrorDetails

from dpsolve.errors import InputError, did_you_mean
from dpsolve.io.located import Fields, Items, Node, Text, refuse

_NULL = {"type": "null"}
_SHAPES: dict[type, str] = {Text: "a single value", Items: "a list", Fields: "a mapping (key: value)"}


def checked_by(
    check: Callable[[Any], Any], json_schema: dict[str, Any] | Callable[[], dict[str, Any]]
) -> GetPydanticSchema:
    """An annotation: `check` takes the located value and returns the field's, and editors are told `json_schema`."""
    return GetPydanticSchema(
        lambda source, handler: core_schema.no_info_plain_validator_function(check),
        lambda schema, handler: json_schema() if callable(json_schema) else dict(json_schema),
    )


def read_later(json_schema: Callable[[], dict[str, Any]]) -> GetPydanticSchema:
    """For a block that its builder reads, so that files without it do not pay for setting up its spec."""
    return checked_by(lambda node: node, json_schema)


def expect[Item](node: Node, shape: type[Item]) -> Item:
    """The node if it has this shape. Nothing at all counts as an empty list or mapping."""
    if isinstance(node, shape):
        return node
    if isinstance(node, Text) and node.is_null:
        return shape().beside(node)  # type: ignore[attr-defined]
    if isinstance(node, Text):
        hint = "Put a space after each colon." if ":" in node else ""
        raise node.error(f"expected {_SHAPES[shape]} here, not {node.shown}", hint)
    raise node.error(f"expected {_SHAPES[shape]} here, not {_SHAPES[type(node)]}")


def choose(node: Node, choices: Collection[str], what: str = "choice") -> str:
    """One of some fixed words, in any letter case."""
    word = expect(node, Text)
    for choice in choices:
        if choice.lower() == word.lower():
            return choice
    raise word.error(f"unknown {what} {word.shown}", did_you_mean(word, choices))


def one_of(*choices: str, what: str = "choice") -> GetPydanticSchema:
    return checked_by(lambda node: choose(node, choices, what), {"enum": list(choices)})


def _flag(node: Node) -> bool:
    word = expect(node, Text)
    if word.lower() not in ("true", "false"):
        raise word.error(f"expected true or false, not {word.shown}", "Write true or false.")
    return word.lower() == "true"


def _shaped(shape: type) -> GetPydanticSchema:
    return GetPydanticSchema(
        lambda source, handler: core_schema.no_info_before_validator_function(
            lambda node: expect(node, shape), handler(source)
        )
    )


# For a mapping that may be left empty.
or_null = GetPydanticSchema(None, lambda schema, handler: {"anyOf": [handler(schema), _NULL]})
Scalar = Annotated[Text, checked_by(lambda node: expect(node, Text), {"type": ["number", "string", "boolean"]})]
Value = Annotated[Node, checked_by(lambda node: node, {})]
Flag = Annotated[bool, checked_by(_flag, {"type": "boolean"})]
# Pydantic would make each use of an alias from a `type` statement a definition of its own in the schema.
_Item = TypeVar("_Item")
ListOf = Annotated[list[_Item], _shaped(Items)]
MapOf = Annotated[dict[Annotated[Text, checked_by(lambda key: key, {"type": "string"})], _Item], _shaped(Fields)]


class Spec(BaseModel):
    """A mapping with fixed keys. A key whose value is `null` counts as left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    __slots__ = ("written",)
    if TYPE_CHECKING:

        @property
        def written(self) -> Fields: ...

    @classmethod
    def read(cls, node: Node) -> Self:
        try:
            return cls.model_validate(node)
        except ValidationError as error:
            refuse(_mistakes(error, cls, node))
            raise

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> dict[str, Any]:
        """Any key that may be left out may be null."""
        schema = handler(core_schema)
        written = handler.resolve_ref_schema(schema)
        for key, field in written["properties"].items():
            if key not in written.get("required", ()) and _NULL not in field.get("anyOf", ()):
                notes = {name: field.pop(name) for name in ("title", "description", "default") if name in field}
                written["properties"][key] = {"anyOf": [field, _NULL], **notes}
        return schema

    @classmethod
    def expand(cls, node: Node) -> Fields:
        """The mapping that a node stands for. Specs that have a short form override this."""
        return expect(node, Fields)

    def error(self, key: str, cause: str, hint: str = "") -> InputError:
        """A mistake at one of the keys, or at the whole mapping if that key is not there."""
        return (self.written.key(key) if key in self.written else self.written).error(cause, hint)

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, node: Node, validate: Callable[[Any], Self]) -> Self:
        fields = cls.expand(node)
        spec = validate({key: value for key, value in fields.items() if not _says_null(value)})
        object.__setattr__(spec, "written", fields)
        return spec


def _says_null(node: Node) -> bool:
    return isinstance(node, Text) and node != "" and node.is_null


def _mistakes(error: ValidationError, spec: type[Spec], root: Node) -> Iterator[InputError]:
    details = error.errors(include_url=False, include_input=False)[:100]
    misspelt = {detail["loc"][:-1] for detail in details if detail["type"] == "extra_forbidden"}
    found = [
        _mistake(detail, spec, root)
        for detail in details
        if not (detail["type"] == "missing" and detail["loc"][:-1] in misspelt)
    ]
    return iter(sorted(found, key=lambda mistake: mistake.place or ()))


def _mistake(detail: ErrorDetails, spec: type[Spec], root: Node) -> InputError:
    raised = detail.get("ctx", {}).get("error")
    if isinstance(raised, InputError) and raised.place:
        return raised
    path = detail["loc"]
    key, node = _follow(root, path)
    if detail["type"] == "missing":
        return key.error(f"'{path[-1]}' is missing here", f"Add '{path[-1]}: ...'.")
    if detail["type"] == "extra_forbidden":
        hint = "Put a space after the colon." if ":" in key else did_you_mean(key, _keys(spec, path[:-1]))
        return key.error(f"unknown key {expect(key, Text).shown}", hint)
    return node.error(getattr(raised, "cause", str(raised or detail["msg"])), getattr(raised, "hint", ""))


def _follow(root: Node, path: tuple[int | str, ...]) -> tuple[Node, Node]:
    """The last key and value that exist along a path."""
    key = node = root
    for step in path:
        if isinstance(node, Fields) and isinstance(step, str) and step in node:
            key, node = node.key(step), node.field(step)
        elif isinstance(node, Items) and isinstance(step, int):
            key = node = node[step]
    return key, node


def _keys(spec: type[Spec], path: tuple[int | str, ...]) -> list[str]:
    """The keys of the spec at the end of a path. Steps through lists and mappings name no field, and are passed."""
    fields = {field.alias or name: field for name, field in spec.model_fields.items()}
    for index, step in enumerate(path):
        if step in fields and (inner := _spec_within(fields[str(step)].annotation)):
            return _keys(inner, path[index + 1 :])
    return list(fields)


def _spec_within(annotation: Any) -> type[Spec] | None:
    if isinstance(annotation, type) and issubclass(annotation, Spec):
        return annotation
    return next(filter(None, map(_spec_within, get_args(annotation))), None)
