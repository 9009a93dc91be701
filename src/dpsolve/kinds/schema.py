"""The JSON Schema of problem files, made from the specs that read them."""

from typing import Any

from pydantic.json_schema import models_json_schema

from dpsolve.kinds.registry import KINDS, find_kind


def schema() -> dict[str, Any]:
    """Each kind's keys apply once `kind` is written, so that an editor offers and reports only those."""
    specs = {kind: find_kind(kind).spec for kind in KINDS}
    references, definitions = models_json_schema([(spec, "validation") for spec in specs.values()])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "dpsolve problem",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(KINDS)}},
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
                "then": references[spec, "validation"],
            }
            for kind, spec in specs.items()
        ],
        **definitions,
    }
