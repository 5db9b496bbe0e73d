PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt $(PIP_OPTIONS)
RESULTS ?= results/gpu-check.json

.PHONY: demo test test-oldest test-newest lint docs bench gpu-check

demo: .venv/.base
	$(BIN)/torchsvm demo

test: .venv/.dev
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q --numprocesses 2 $(ARGS)

test-oldest:
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) scripts/oldest_versions.py > .venv-oldest/pins.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/pins.txt --editable '.[dev]'
	OMP_WAIT_POLICY=passive .venv-oldest/bin/python -m pytest -q --numprocesses 2 $(ARGS)

# What a fresh install gets today. Only torch is pinned.
test-newest:
	$(NEWEST_PYTHON) -m venv .venv-newest
	.venv-newest/bin/python -m pip install --quiet --upgrade --upgrade-strategy eager --constraint constraints.txt --editable '.[dev]'
	OMP_WAIT_POLICY=passive .venv-newest/bin/python -m pytest -q --numprocesses 2 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Any warning, such as one about a broken link, fails the build.
docs: .venv/.dev
	rm -rf build/manual build/doctrees
	$(BIN)/sphinx-build --quiet --nitpicky --fail-on-warning --conf-dir docs/site --doctree-dir build/doctrees . build/manual
	@echo "The manual is at build/manual/index.html"

bench: .venv/.bench
	$(BIN)/python -m bench $(ARGS)

# Installs nothing, so that it runs on a GPU machine with no network: it takes .venv if there is one, or else $(PYTHON).
gpu-check:
	PYTHONPATH=.:kernels:$$PYTHONPATH $(if $(wildcard .venv/.dev),$(BIN)/python,$(PYTHON)) -m bench.gpu_check --output $(RESULTS)

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	touch .venv/.base $@

.venv/.bench: .venv/.dev
	$(PIP) --editable '.[bench]'
	$(PIP) --no-deps gkmsvm-lite
	touch $@
