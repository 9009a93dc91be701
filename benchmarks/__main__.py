"""Run the named benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys

BENCHMARKS = [
    "startup",
    "coursework",
    "systems",
    "factored",
    "lqr",
    "large",
    "files",
    "page",
    "criteria",
    "chains",
    "exact",
    "protocols",
    "families",
    "learning",
    "heuristics",
]

for name in sys.argv[1:] or BENCHMARKS:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
