"""Standard output, standard error and output files, as scripts expect them to behave."""

import os
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import typer

from dpsolve.errors import InputError, Place
from dpsolve.io import files
from dpsolve.report.formats.text import paint, printable, width_of
from dpsolve.report.style import Style

SHOWN_MISTAKES = 10
STDIN = Path("/dev/stdin")
CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended


def style_for(stream: TextIO) -> Style:
    """The width, colour and characters that the stream can show."""
    wanted = os.environ.get("FORCE_COLOR") or (stream.isatty() and os.environ.get("TERM") != "dumb")
    return Style(
        ascii=not "↖".encode(stream.encoding, "ignore"),
        colour=bool(wanted) and not os.environ.get("NO_COLOR"),
        width=shutil.get_terminal_size().columns,
        encoding=stream.encoding,
    )


def write(pieces: Iterable[bytes], path: Path | None = None) -> None:
    """Write to the file, or else to standard output."""
    if path is not None and str(path) not in ("-", "/dev/stdout"):
        with replacing(path) as draft, draft.open("ab") as file:
            file.writelines(pieces)
        return
    try:
        for piece in pieces:
            rest = memoryview(piece)
            while rest:  # under `python -u`, a write may take only a part
                rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(CLOSED_PIPE) from None
        raise InputError(f"cannot write to standard output: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Atomic replacement: gives a temporary file with the same suffix, which becomes `path` if the block succeeds."""
    try:
        is_stream = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or (path.exists() and not path.is_file())
        if is_stream:  # which cannot be replaced
            yield path
            return
        if path.exists() and any(read.exists() and path.samefile(read) for read in [*files.opened_paths, STDIN]):
            raise InputError(f"'{path}' is an input of this command, and would be overwritten", "Choose another name.")
        target = Path(os.path.realpath(path))
        with _temporary(target.with_name(f".dpsolve-{os.urandom(6).hex()}{path.suffix}")) as draft:
            yield draft
            if target.exists():
                target.open("ab").close()  # renaming alone would replace a read-only file
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _temporary(path: Path) -> Iterator[Path]:
    """Remove the file after the block, or when a signal is about to end the process."""
    fatal = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) == signal.SIG_DFL]

    def remove(received: int | None = None, frame: object = None) -> None:
        with suppress(OSError):
            path.unlink()
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received)

    for number in fatal:
        signal.signal(number, remove)
    try:
        yield path
    finally:
        remove()


def say(message: str, label: str = "") -> None:
    """Print a message on standard error."""
    style = style_for(sys.stderr)
    lines = "\n".join(printable(line, style) for line in message.split("\n"))
    with suppress(OSError):  # the exit status must survive a full or closed log
        print(paint(f"{label}: ", "bad", style) + lines if label else lines, file=sys.stderr)


def report(error: InputError) -> None:
    """Print each mistake with its place, its line underlined, its cause and its hint."""
    mistakes = [error, *error.others]
    for mistake in mistakes[:SHOWN_MISTAKES]:
        say(f"{mistake.place}: {mistake.cause}" if mistake.place else mistake.cause, "error")
        if mistake.place and mistake.place.text:
            say(_underlined(mistake.place))
        if mistake.hint:
            say("  " + mistake.hint.replace("\n", "\n  "))
    if len(mistakes) > SHOWN_MISTAKES:
        say(f"... and {len(mistakes) - SHOWN_MISTAKES:,} more")


def _underlined(place: Place) -> str:
    """The line, or the part of a long one around the mistake, with marks below."""
    style = style_for(sys.stderr)
    margin = f"  {place.line or ''} | "
    room = max(style.width - len(margin) - 6, 20)
    line, at = place.text.rstrip().replace("\t", " "), max(place.column - 1, 0)
    left = max(0, min(at - room // 2, len(line) - room))
    right = left + room
    before = printable(("..." if left else "") + line[left:at], style)
    shown = margin + before + printable(line[at:right] + ("..." if right < len(line) else ""), style)
    if not place.column:
        return shown
    marks = "^" * max(1, width_of(printable(line[at : min(at + place.width, right)], style)))
    return f"{shown}\n{'| ':>{len(margin)}}{' ' * width_of(before)}{marks}"
