PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test bench clean

run: .venv/installed
	$(BIN)/dpsolve run problems/grid4x4.yaml

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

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
