PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test lint bench-speed bench-accuracy bench-compare lock

install: $(INSTALLED)

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: install
	$(BIN)/cagecount demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench-speed: install
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.commands

bench-accuracy: install
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.rendered

bench-compare: install
	$(BIN)/python -m benchmarks.compare

# Needs uv. Keeps the pinned versions that still fit pyproject.toml.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock
