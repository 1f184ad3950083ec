# Each target sets up what it needs in $(VENV). None needs root or a system MPI.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Without cached bytecode, every rank of every run would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs bench wheels

demo: $(VENV)/.installed
	$(BIN)/pytest suites/checkpointing
	$(BIN)/storebench clean

test: $(VENV)/.installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal --skip-extended -rfEs

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/python -m manual
	$(BIN)/mkdocs build --strict

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks

# From a clone, because cibuildwheel copies its whole folder into each container.
wheels: $(VENV)/.installed
	$(BIN)/pip install --quiet 'cibuildwheel>=3.2'
	rm -rf build/wheels
	git clone --quiet . build/wheels
	cd build/wheels && $(abspath $(BIN))/cibuildwheel --output-dir $(CURDIR)/dist $(WHEEL_FLAGS)

$(VENV)/.installed: pyproject.toml $(wildcard src/storebench/native/*.[ch])
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "storebench needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(PIP_FLAGS) -e '.[test,lint]'
	touch $@
