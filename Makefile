PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-slow lint compiled

demo: .venv/installed compiled
	$(BIN)/miner demo

test: .venv/installed-dev compiled
	$(BIN)/pytest -n auto --dist worksteal -m 'not slow'

test-slow: .venv/installed-dev compiled
	$(BIN)/pytest -n auto --dist loadfile -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Where Python may not write bytecode, every command would otherwise compile its source again.
compiled: | $(BIN)/python
	@$(BIN)/python -m compileall -q collector miner schemas

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed

.venv/installed-spark: .venv/installed-dev
	$(INSTALL) '.[spark]'
	touch $@
