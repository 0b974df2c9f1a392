# Every target sets up what it needs in $(VENV). PYTHON names the interpreter that makes it.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

.PHONY: demo test test-integration lint benchmarks pins

demo: $(VENV)/.installed
	$(BIN)/tripmix demo --workspace demo-workspace

test: $(VENV)/.installed-dev
	$(PYTEST) -m 'not integration' $(TESTS)

test-integration: $(VENV)/.installed-dev
	$(PYTEST) -m integration $(TESTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.installed
	$(INSTALL) --editable '.[benchmarks]'

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version $(VERSION) --all-extras \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt

$(BIN)/uv:
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) was not found. Install Python $(VERSION), or give its path as PYTHON=..."; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'uv==0.14.1'

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	touch $@
