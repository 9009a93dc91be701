PYTHON ?= python3
BIN := .venv/bin
FLOORS := .venv/floors

.PHONY: run test browser floors bench clean

run: .venv/installed
	$(BIN)/dpsolve run problems/grid4x4.yaml

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

# The HTML page in a real browser. It needs Chromium: on the PATH, or named by the variable CHROMIUM.
browser: .venv/installed-browser
	$(BIN)/pytest -q tests/browser

# The tests that lean most on the libraries, with each library at the oldest release that pyproject.toml allows.
floors: $(FLOORS)/installed
	NUMBA_CACHE_DIR=$(FLOORS)/numba $(FLOORS)/bin/pytest -q -n 2 \
		tests/cli tests/formats tests/io tests/kinds/mdp tests/kinds/test_mistakes.py \
		tests/report/test_formats.py tests/report/test_plots.py tests/test_jit.py

# `make bench ONLY="families lqr"` runs just those.
bench: .venv/installed-bench
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ONLY)

clean:
	rm -rf .venv

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q src
	touch $@

$(FLOORS)/installed: pyproject.toml
	$(PYTHON) -m venv $(FLOORS)
	grep -oE '[a-z][a-z0-9]*>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > $(FLOORS)/constraints.txt
	$(FLOORS)/bin/python -m pip install --quiet --only-binary :all: --constraint $(FLOORS)/constraints.txt \
		--editable ".[plot,gymnasium]" hypothesis pytest pytest-xdist
	touch $@
