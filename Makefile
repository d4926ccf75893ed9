PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test bench format

demo: $(VENV)/.installed
	$(BIN)/clawback demo --output demo

test: $(VENV)/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --dist worksteal $(PYTEST_ARGS)

bench: $(VENV)/.installed-for-tests
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

format: $(VENV)/.installed-for-tests
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,hssd,models,motion,ray,rerun]'
	touch $@ $(VENV)/.installed
