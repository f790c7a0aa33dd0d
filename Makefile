PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n 2 --dist loadgroup
ENVASSAY_PEERS ?= .peers
UV := $(ENVASSAY_PEERS)/uv/bin/uv

.PHONY: demo test test-long test-slow test-peers lint faults

demo: .venv/installed
	$(BIN)/envassay demo

test: .venv/installed
	$(PYTEST) -m "not long and not slow and not peers"

test-long: .venv/installed
	$(PYTEST) -m "long and not slow"

test-slow: .venv/installed
	$(PYTEST) -m slow

test-peers: .venv/installed $(ENVASSAY_PEERS)/mjlab/installed $(ENVASSAY_PEERS)/isaaclab/installed
	ENVASSAY_PEERS=$(ENVASSAY_PEERS) $(BIN)/python -m tests.external.environments
	ENVASSAY_PEERS=$(ENVASSAY_PEERS) $(BIN)/pytest -q -m peers

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/installed
	$(BIN)/python -m benchmarks.faults

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

$(UV):
	$(PYTHON) -m venv $(ENVASSAY_PEERS)/uv
	$(ENVASSAY_PEERS)/uv/bin/pip install -q uv

# Each peer pins a MuJoCo of its own. Isaac Lab runs only on Python 3.12.
PYTHON_mjlab ?= $(PYTHON)
PYTHON_isaaclab ?= python3.12
$(ENVASSAY_PEERS)/%/installed: tests/peers/%.txt | $(UV)
	$(UV) venv -q --allow-existing --no-python-downloads --python $(PYTHON_$*) $(@D)
	$(UV) pip install -q --python $(@D)/bin/python --excludes tests/peers/excluded.txt \
		$(addprefix --find-links ,$(PIP_FIND_LINKS)) -r $<
	touch $@
