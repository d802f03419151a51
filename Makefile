PYTHON ?= python3
BIN := .venv/bin

# Folders with Agones's `controller`, `extensions`, `allocator` and `sdk-server` binaries, its source, and its CRDs.
export AGONES ?=
export AGONES_SOURCE ?=
export AGONES_CRDS ?= $(wildcard ../shared/crds/agones)
# A folder of real player counts, for the Adaptive benchmark.
export TRACES ?= $(wildcard ../shared/traces)
# The other platforms' real controllers, each a program that takes --kubeconfig, and a folder with Kruise's CRDs.
export CARRIER ?=
export KRUISE ?=
export KRUISE_CRDS ?=
export KRUISE_GAME ?=
# Karpenter with its KWOK provider, and a folder with its CRDs.
export KARPENTER ?=
export KARPENTER_CRDS ?=
ISOLATED := $(if $(AGONES)$(CARRIER)$(KRUISE),$(BIN)/python -m tests.support.peer.isolated)
# Each has an API server of its own. The tests mostly wait, so more than one for each core pays.
JOBS ?= 4

.PHONY: demo test test-slow test-integration test-short-chaos test-alone test-rest test-fast
.PHONY: test-agones test-cluster test-cluster-short chaos fuzz lint generate bench release

demo: .venv/sandbox.installed
	@$(BIN)/fleetscale demo $(addprefix --agones-crds ,$(AGONES_CRDS))

test: .venv/dev.installed
	@sh .ci/browser >/dev/null
ifdef ARGS
	AGONES= $(BIN)/pytest $(ARGS)
else
	@$(MAKE) --no-print-directory --jobs 4 --keep-going test-slow test-integration test-short-chaos test-alone test-rest
endif

# The parts of `make test`. The slow tests only compute, so they give way to those that keep time.
test-slow:
	nice -n 5 $(BIN)/pytest -q tests/slow

test-integration:
	AGONES= $(BIN)/pytest tests/integration --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder -m "not alone"

# The tests marked `alone` play in real time, so they wait until the others have ended. Only the chaos needs much CPU.
test-short-chaos: test-integration
	AGONES= $(BIN)/pytest -q tests/integration/test_chaos.py -m alone

test-alone: test-integration
	AGONES= $(BIN)/pytest -q tests/integration --ignore tests/integration/test_chaos.py -m alone

test-rest: test-integration
	AGONES= nice -n 10 $(BIN)/pytest -q --ignore tests/integration --ignore tests/slow --numprocesses 2 --dist worksteal

test-fast: .venv/dev.installed
	$(BIN)/pytest tests/unit tests/virtual --numprocesses auto --maxprocesses 4 --dist worksteal -r fE $(ARGS)

test-agones: .venv/dev.installed
	@test -n "$(AGONES)" || { echo "Name the folder with Agones's binaries: make test-agones AGONES=..."; exit 2; }
	$(ISOLATED) $(BIN)/pytest tests/agones $(ARGS)

test-cluster: .venv/dev.installed
	@$(BIN)/python -m tests.cluster $(ARGS)

test-cluster-short:
	@AGONES= $(BIN)/python -m tests.cluster tests/cluster/test_short.py
	$(BIN)/pytest -q tests/cluster/harness/test_cleanup.py

chaos: .venv/dev.installed
	@$(ISOLATED) $(BIN)/python -m tests.chaos $(ARGS)

fuzz: .venv/fuzz.installed
	$(BIN)/python -m tests.fuzz $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/dev.installed
	$(BIN)/python -m tools.generate

bench: .venv/dev.installed
	$(ISOLATED) $(BIN)/python -m benchmarks $(ARGS)

release: .venv/dev.installed
	$(BIN)/python -m tools.release $(ARGS)

.venv/%.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fleetscale needs Python 3.11 or later: make PYTHON=python3.11")'
	@echo "Installing fleetscale[$*] into .venv ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt --editable '.[$*]'
	@# On every core, and without the thousands of generated Kubernetes modules that are never imported.
	@$(BIN)/python -m compileall -qq -j 0 -x 'kubernetes/.*client/(api|models)/[^_]' .venv/lib autoscaler crds policies webhooks || true
	@touch $@
