"""The HTML page beside plain text: the whole command's CPU time, and the page's size."""

import tempfile
from pathlib import Path

from benchmarks.measure import DPSOLVE, heading, process, row

LARGE = "{kind: grid, size: [1000, 1000], gamma: 0.9, slip: 0.2, cost: abs(row - 500) + abs(col - 700)}"


def main() -> None:
    heading("The page", "problem", "text, s", "page, s", "page, kB")
    with tempfile.TemporaryDirectory() as folder:
        large, page = Path(folder, "grid-1000x1000.yaml"), Path(folder, "page.html")
        large.write_text(LARGE)
        for problem in ("grid4x4", "gambler", "car-rental", "pendulum", large):
            text, html = (process(DPSOLVE, "run", problem, *more).cpu_seconds for more in ([], ["-o", page]))
            row([Path(problem).stem, text, html, f"{page.stat().st_size // 1000:,}"])


if __name__ == "__main__":
    main()
