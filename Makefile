# Each target can be run again. The README lists what the host must have.
BIN := .venv/bin
WORKERS ?= 3

.PHONY: demo test test-all lint unit cluster-test generate bench chaos down environment host

demo: environment
	$(BIN)/python hack/demo.py

# The cluster tests take down the cluster only if they started it.
test: host lint
	$(BIN)/python hack/run_tests.py --workers $(WORKERS) tests

test-all: host lint
	$(BIN)/python hack/run_tests.py --workers $(WORKERS) --long tests

lint: environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python hack/generate.py --check
	$(BIN)/python hack/lint_assets.py

unit: environment
	$(BIN)/pytest tests/unit

cluster-test: host
	$(BIN)/python hack/run_tests.py --workers $(WORKERS) tests/cluster

generate: environment
	$(BIN)/python hack/generate.py

bench: environment
	PYTHONPATH=hack $(BIN)/python -m tests.bench $(ARGS)

chaos: environment
	PYTHONPATH=hack $(BIN)/python -m tests.chaos $(ARGS)

down: environment
	$(BIN)/python hack/cluster down

host: environment
	@$(BIN)/python hack/cluster check

environment:
	@hack/bootstrap
