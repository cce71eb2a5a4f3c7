PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo up down test test-services soak fuzz lint bench-speed bench-gpu bench-accuracy bench-compare lock

install: $(INSTALLED)

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: install
	$(BIN)/cagecount demo

# Label Studio's pins clash with ours, so it has its own environment.
.tools/installed: infra/programs.txt infra/label-studio.txt
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/programs --channel conda-forge --file infra/programs.txt
	$(PYTHON) -m venv .tools/label-studio
	.tools/label-studio/bin/pip install --quiet --requirement infra/label-studio.txt
	touch $@

up: install .tools/installed
	@$(BIN)/python -m infra.stack up

down: install
	@$(BIN)/python -m infra.stack down

test-services: install .tools/installed
	$(BIN)/pytest tests/stack

test: install
	$(BIN)/pytest

soak: install .tools/installed
	SOAK_FAULTS=200 SOAK_NIGHTS=30 SOAK_CAGES=10 $(BIN)/pytest -s tests/stack/soak

fuzz: install
	$(BIN)/python -m tests.cagecount.sonar.fuzz 100000

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench-speed: install .tools/installed
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.night
	$(BIN)/python -m benchmarks.large_farm
	$(BIN)/python -m benchmarks.commands

bench-gpu: install
	$(BIN)/python -m benchmarks.gpu

bench-accuracy: install
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.rendered
	$(BIN)/python -m benchmarks.open_problems

bench-compare: install
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.compare

# Needs uv. Keeps the pinned versions that still fit pyproject.toml.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock
