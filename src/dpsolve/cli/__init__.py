"""The command line.

To add a command, list it in `app.COMMANDS` and write `cli/NAME.py`, which is imported only when it is called:

    def command(file: File, state: Annotated[str, Option(help="...")], changes: Changes, output: Output) -> None:
        '''One line for the list of commands.

        Example: dpsolve NAME grid4x4 --state 2,3
        '''
        output.deliver(api_function(changes.load(file), state))

A parameter is either typer's own kind or a group from `options` or `output`, which stands for all its options. A
parameter with the name of a group's option replaces that option, and a module's `WITHOUT = ("q", ...)` drops
some. Options named in a module's `VARIADIC` take several words (`--gamma 0.5 0.9`): see `app.spread`. To fail,
raise `InputError` (status 2), `NoAnswerError` (status 3) or `typer.Exit`.
"""

import atexit
import gc
import os
import signal
import sys


def main() -> None:
    # Python's own handler would wait for a long library call to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Idle BLAS threads otherwise spin for 0.1 s, which nearly doubles the processor time of a small run.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115

    # Imported from deep in a chain of imports, numpy can take 20 ms longer: CPython then allocates and frees a
    # block of its call stack thousands of times.
    import numpy  # noqa: F401

    from dpsolve.cli.app import run

    status = run(sys.argv[1:])
    # Taking every module apart is a tenth of a small run, and nothing that is left needs it.
    atexit._run_exitfuncs()
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            status = status or 2
    os._exit(status)
