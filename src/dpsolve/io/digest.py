"""A digest of what a YAML file says, which its comments and layout do not change."""

import hashlib
from collections.abc import Iterator
from itertools import chain

from dpsolve.io.files import named_path
from dpsolve.io.located import Fields, Node, Text


def digest_of(node: Node) -> bytes:
    """It covers the contents of the files that are named under a key `file`."""
    return hashlib.sha256(b"\0".join(_tokens(node))).digest()


def _tokens(node: Node) -> Iterator[bytes]:
    if isinstance(node, Text):
        yield node.encode()
        return
    yield b"("
    for item in chain.from_iterable(node.items()) if isinstance(node, Fields) else node:
        yield from _tokens(item)
    name = node.field("file") if isinstance(node, Fields) and "file" in node else None
    if isinstance(name, Text) and (path := named_path(name)).is_file():
        with path.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").digest()
    yield b")"
