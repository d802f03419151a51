PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint generate bench

demo: .venv/sandbox.installed
	@$(BIN)/fleetscale demo $(addprefix --agones-crds ,$(wildcard ../shared/crds/agones))

test: .venv/dev.installed
	$(BIN)/pytest $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/dev.installed
	$(BIN)/python -m crds.definitions

bench: .venv/dev.installed
	$(BIN)/python -m benchmarks $(ARGS)

.venv/%.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fleetscale needs Python 3.11 or later: make PYTHON=python3.11")'
	@echo "Installing fleetscale[$*] into .venv ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[$*]'
	@touch $@
