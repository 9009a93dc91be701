"""The packages import one another only in the directions that docs/architecture.md lists."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src" / "dpsolve"
SHARED = {"arithmetic", "errors", "jit", "limits"}


def documented_imports():
    rows = re.findall(r"^\| `(\w+)(?:/|\.py)` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M)
    return {name: set(re.findall(r"`(\w+)`", allowed)) for name, allowed in rows}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("dpsolve."))


PARTS = sorted(path.stem for path in SOURCE.iterdir() if path.name[0] not in "_." and path.suffix in ("", ".py"))


def test_every_part_is_documented():
    assert sorted(documented_imports()) == PARTS


@pytest.mark.parametrize("part", PARTS)
def test_imports_go_the_documented_way(part):
    allowed = documented_imports()[part] | {part} | (set() if part in SHARED else SHARED)
    paths = [*(SOURCE / part).rglob("*.py"), *SOURCE.glob(f"{part}.py")]
    assert paths
    strays = {
        (path.name, name) for path in paths for name in imported_parts(path) if name in PARTS and name not in allowed
    }
    assert not strays
