"""Finds the command, hands it its options, and turns how it ended into an exit status."""

import inspect
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from importlib import import_module
from types import ModuleType
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from dpsolve.cli import streams
from dpsolve.errors import InputError, InputWarning, NoAnswerError, did_you_mean, on_command_line
from dpsolve.io import files

COMMANDS = (
    *("run", "compare", "evaluate", "grade", "explain", "thresholds", "turnpike", "simulate", "chain", "learn"),
    *("check", "export", "examples", "schema"),
)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    return copy_context().run(_run, arguments)


def _run(arguments: Sequence[str]) -> int:
    on_command_line.set(True)
    files.opened_paths.clear()
    try:
        with _printing_notes():
            return _application().main(list(arguments) or ["--help"], "dpsolve", standalone_mode=False) or 0
    except InputError as error:
        streams.report(error)
    except typer.TyperException as error:
        streams.report(_usage_mistake(error))
    except OSError as error:
        streams.report(InputError(": ".join(map(str, filter(None, [error.filename, error.strerror or error])))))
    except MemoryError:
        streams.report(InputError("there is not enough memory", "'dpsolve check FILE' gives the model's size."))
    except NoAnswerError as error:
        streams.say(str(error), "error")
        return 3
    return 2


@contextmanager
def _printing_notes() -> Iterator[None]:
    """Show each `InputWarning` once, as a line on standard error."""
    said, show_other = set(), warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if category is not InputWarning:
            show_other(message, category, *where)
        elif str(message) not in said:
            said.add(str(message))
            streams.say(str(message), "note")

    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _usage_mistake(error: typer.TyperException) -> InputError:
    cause, context = error.format_message(), getattr(error, "ctx", None)
    if context and context.info_name == "run" and re.search(r"extra argument.*\([\d. ]+\)", cause):
        return InputError(cause, "'dpsolve compare' takes several values of an option.")
    return InputError(cause, f"See '{context.command_path} --help'." if context else "")


def spread(words: list[str], variadic: Mapping[str, str]) -> list[str]:
    """Rewrite `--gamma 0.5 0.9` as `--gamma 0.5 --gamma 0.9`, which typer understands.

    `variadic` maps an option to the pattern of its further values, by which they are told from FILE.
    """
    result: list[str] = []
    option = None
    for word in words:
        if result and result[-1] in variadic:
            option = result[-1]
        elif option and not re.match(r"-$|--|-[a-z]", word) and re.fullmatch(variadic[option], word):
            result.append(option)
        else:
            option = name if (name := word.partition("=")[0]) in variadic else None
        result.append(word)
    return result


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in COMMANDS:
            return _command(cmd_name, import_module(f"dpsolve.cli.{cmd_name}"))
        if ctx.resilient_parsing:  # completing a word
            return None
        is_file = "." in cmd_name or "/" in cmd_name
        nearest = did_you_mean("run" if cmd_name == "solve" else cmd_name, COMMANDS)
        hint = f"To solve it: dpsolve run {cmd_name}" if is_file else nearest
        raise InputError(f"there is no command '{cmd_name}'", hint)


def _command(name: str, module: ModuleType) -> Any:
    class Command(TyperCommand):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            words = spread(args, getattr(module, "VARIADIC", {}))
            if not ctx.resilient_parsing:
                _refuse_repeats(name, self.make_parser(ctx).parse_args(list(words))[2])
            return super().parse_args(ctx, words)

    application = typer.Typer(add_completion=False, rich_markup_mode=None)
    function = _flattened(module.command, getattr(module, "WITHOUT", ()))
    summary = (function.__doc__ or "").partition("\n")[0]  # or typer would cut it short in the list of commands
    application.command(name, cls=Command, short_help=summary)(function)
    return typer.main.get_command(application)


def _refuse_repeats(command: str, given: Sequence[Any]) -> None:
    """Of an option that takes one value, typer would keep the last and drop the others."""
    for option, count in Counter(given).items():
        if count > 1 and not (option.multiple or option.is_flag):
            name = max(option.opts, key=len)
            can_compare = command == "run" and name in ("--gamma", "--horizon", "--method")
            hint = "Give it once." + " 'dpsolve compare' takes several values." * can_compare
            raise InputError(
                f"{name} takes one value, but is given {'twice' if count == 2 else f'{count} times'}", hint
            )


def _flattened(command: Callable[..., None], without: Sequence[str]) -> Callable[..., None]:
    """The command with each group of options written out as the separate parameters that typer expects."""
    declared = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in declared.items() if hasattr(p.annotation, "_fields")}
    own = {name: p for name, p in declared.items() if name not in groups}
    shared = {
        name: p
        for group in groups.values()
        for name, p in inspect.signature(group).parameters.items()
        if name not in own and name not in without
    }

    def call(**given: Any) -> None:
        arguments = {name: given.pop(name) for name in own}
        for name, group in groups.items():
            arguments[name] = group(**{field: given[field] for field in group._fields if field in given})
        command(**arguments)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (own | shared).values()]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in parameters}
    # Typer rewraps a paragraph unless it starts with this mark.
    call.__doc__ = re.sub(r"(?m)^(?=Examples?:)", "\b\n", inspect.getdoc(command) or "")
    return call


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        streams.write([f"dpsolve {version('dpsolve')}\n".encode()])
        raise typer.Exit


def _application() -> Any:
    application = typer.Typer(
        cls=_Commands, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
    )

    @application.callback()
    def dpsolve(
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
        ] = False,
    ) -> None:
        """Dynamic programming and optimal control from a YAML file, with a true error bound on every answer.

        \b
        Start with: dpsolve run grid4x4
                    dpsolve examples
        """

    return typer.main.get_command(application)
