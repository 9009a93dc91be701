"""`run --distributed`: every rank reads the file and solves, and the first alone speaks."""

import os
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr
from dataclasses import replace
from typing import Any

import typer

from dpsolve.cli.options import Changes, Solving
from dpsolve.cli.output import Output
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.operators.distributed import world


def run_on_ranks(
    solve: Callable[[Any], object], file: str, changes: Changes, solving: Solving, output: Output, exact: bool
) -> None:
    communicator = world()
    try:
        with ExitStack() as stack:
            if communicator.rank:
                stack.enter_context(redirect_stderr(stack.enter_context(open(os.devnull, "w"))))
            with communicator.together():
                if file == "-":
                    raise InputError("standard input reaches only one rank", "Name a file that every rank can read.")
                problem = changes.load(file, exact)
                options = solving.options(problem)._replace(distributed=True)
                keep = output.keep(problem)
                output.check_view(problem)
            if communicator.rank:
                solve(replace(problem, options=options._replace(keep=keep)))
            else:
                output.answer(solve, problem, options._replace(keep=keep), object)
    except (InputError, NoAnswerError) as error:  # every rank has met it
        if communicator.rank:
            raise typer.Exit(2 if isinstance(error, InputError) else 3) from None
        raise
    except Exception as error:
        if communicator.size == 1:
            raise
        cause = (
            "there is not enough memory" if isinstance(error, MemoryError) else traceback.format_exception(error)[-1]
        )
        print(f"error: rank {communicator.rank}: {cause.strip()}", file=sys.stderr, flush=True)
        communicator.abort(2)
