PYTHON ?= python3
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' operator/hostfit/__init__.py)
IMAGE ?= localhost/hostfit:$(VERSION)
BIN := .venv/bin
VENV := .venv/installed
COMPILE := $(BIN)/uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate --quiet

# The tests start Python hundreds of times, and each start would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help venv lock generate lint test-unit test test-long test-extra test-csi test-vm bench soak image lab-up lab-down demo

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile

venv: $(VENV) ## Install hostfit and the development tools into .venv

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("hostfit needs Python 3.11 or later: set PYTHON." if sys.version_info < (3, 11) else 0)'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
	  echo "Python has no venv module. Installing Debian's python3-venv, which needs root."; \
	  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3-venv ca-certificates; }
	$(PYTHON) -m venv .venv

$(VENV): requirements-dev.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps -r requirements-dev.lock
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	@touch $@

lock: $(VENV) ## Pin the dependencies of pyproject.toml (ARGS=--upgrade moves the pins)
	@test -x $(BIN)/uv || $(BIN)/pip install --quiet --disable-pip-version-check uv
	$(COMPILE) $(ARGS) --output-file requirements.lock
	$(COMPILE) $(ARGS) --group dev --constraint requirements.lock --output-file requirements-dev.lock

generate: $(VENV) ## Write the generated files, such as crds/ and the chart
	$(BIN)/python tools/generate.py

lint: $(VENV) ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-unit: $(VENV) ## Run the unit tests, which need no root (ARGS go to pytest)
	$(BIN)/pytest tests/unit $(ARGS)

test: $(VENV) ## Run the unit tests and the main end-to-end path of each feature (ARGS go to pytest)
	$(BIN)/pytest $(or $(ARGS),--numprocesses=2 --dist=loadgroup -m "not long")

test-long: $(VENV) ## Run the other end-to-end tests: faults, variants and the upgrade from the last release
	$(BIN)/pytest -m "long and not extra" $(or $(ARGS),--numprocesses=2 --dist=loadgroup)

test-extra: $(VENV) ## Run the slow variants that CI has no time for
	$(BIN)/pytest -m extra $(ARGS)

test-csi: $(VENV) ## Run the CSI tests with outside programs (SNAPSHOT_CONTROLLER=path, SNAPSHOT_CRDS=folder, CSI_SANITY=path)
	$(BIN)/pytest tests/e2e/test_csi.py $(ARGS)

test-vm: $(VENV) ## Join a virtual machine to the lab, and test on its real kernel (ARGS go to pytest)
	$(BIN)/pytest $(or $(ARGS),tests/vm)

bench: $(VENV) ## Run the benchmarks (SUITES=names, GENERIC_DEVICE_PLUGIN=path and OPEN_LOCAL=path of those peers' programs)
	@$(BIN)/python -m tests.bench $(SUITES) $(if $(GENERIC_DEVICE_PLUGIN),--generic-device-plugin "$(GENERIC_DEVICE_PLUGIN)") \
	  $(if $(OPEN_LOCAL),--open-local "$(OPEN_LOCAL)")

soak: $(VENV) ## Churn pods, devices and claims for 15 minutes while processes die (ARGS="--seed 2 --minutes 5")
	@$(BIN)/python -m tests.soak $(ARGS)

image: ## Build the image (IMAGE=name, BASE_IMAGE=name) with docker, podman or buildah
	@for builder in docker podman buildah; do \
	  $$builder info >/dev/null 2>&1 || continue; \
	  $$builder build $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) --tag $(IMAGE) . || exit; \
	  echo "Built $(IMAGE). To push it: $$builder push $(IMAGE)"; exit; \
	done; \
	echo "No builder works here. Start Docker, or install podman or buildah." >&2; exit 1

lab-up: $(VENV) ## Start a local cluster with this checkout's hostfit, or update it (CLUSTERS=2, KUBERNETES=1.31.4, KUBERNETES_DIR=path, LAB=kind)
	@$(BIN)/python -m tests.lab up $(if $(CLUSTERS),--clusters "$(CLUSTERS)") $(ARGS)

lab-down: $(VENV) ## Remove that cluster
	@$(BIN)/python -m tests.lab down

demo: $(VENV) ## Start the cluster, run examples/quickstart.yaml and show the result
	@$(BIN)/python -m tests.lab demo
