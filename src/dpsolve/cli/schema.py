import json
from typing import Annotated, Literal

from typer import Option

from dpsolve.cli import streams
from dpsolve.cli.output import ONLY_FORMAT, Output
from dpsolve.kinds.schema import schema

WITHOUT = (*ONLY_FORMAT, "ascii")


def command(output: Output, format: Annotated[Literal["json"], Option(help="There is only one.")] = "json") -> None:
    """Print the JSON Schema of problem files, for editors.

    Example:
      dpsolve schema -o dpsolve.schema.json

    Then start a problem file with this line, for completion and checking as you type:

    \b
      # yaml-language-server: $schema=dpsolve.schema.json
    """
    streams.write([json.dumps(schema(), indent=2).encode(), b"\n"], output.output)
