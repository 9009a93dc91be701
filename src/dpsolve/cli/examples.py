from typing import Annotated

from typer import Argument

from dpsolve.cli import streams
from dpsolve.cli.options import complete_name
from dpsolve.cli.output import ONLY_FORMAT, Output
from dpsolve.errors import InputError, did_you_mean
from dpsolve.loading import bundled, open_problem
from dpsolve.report.results.listing import Listing

WITHOUT = ONLY_FORMAT
Name = Annotated[str | None, Argument(metavar="NAME", help="The problem to print.", autocompletion=complete_name)]


def command(output: Output, name: Name = None) -> None:
    """List the bundled problems, or print one to start from.

    Examples:
      dpsolve examples
      dpsolve examples grid4x4 > my-grid.yaml
    """
    known = bundled()
    if name is None:
        specs = {stem: open_problem(path).spec for stem, path in known.items()}
        rows = [{"name": stem, "kind": str(spec.kind), "title": str(spec.name or "")} for stem, spec in specs.items()]
        rows.sort(key=lambda row: row["kind"])
        output.deliver(Listing(rows, "'dpsolve run NAME' solves one, and 'dpsolve examples NAME' prints its file."))
    elif path := known.get(name.removesuffix(".yaml")):
        streams.write([path.read_bytes()], output.output)
    else:
        raise InputError(f"there is no bundled problem '{name}'", did_you_mean(name, known))
