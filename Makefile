PYTHON ?= python3
BIN := .venv/bin

# Without bytecode, every worker and every process that a test starts would compile its modules.
unexport PYTHONDONTWRITEBYTECODE

TOOLS := datahub dbt fakesnow oidc openmetadata schemathesis
# Each worker gets runs of neighbouring tests, so that a module's fixtures are seldom made twice.
PYTEST := $(BIN)/pytest -n auto --dist worksteal
UV := $(BIN)/uv --quiet --system-certs

.PHONY: demo screenshot test test-integration test-full test-postgres tools lint benchmark benchmark-cluster benchmark-crawl benchmark-dbt benchmark-pages benchmark-past benchmark-queries benchmark-registry benchmark-sheets benchmark-waits lock

demo: .venv/installed
	@$(BIN)/catagraph demo

screenshot: .venv/installed-dev
	$(BIN)/python docs/screenshot.py

# The quick tests make thousands of stores, which is cheaper in memory, if 2 GB are free there.
MEMORY = $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 2000000 {print $$6}')

test: .venv/installed-dev
	PYTEST_DEBUG_TEMPROOT=$(MEMORY) $(PYTEST) -m "not (integration or slow or full)" --examples 10 \
		-o tmp_path_retention_policy=failed

# Hypothesis's tests run here again, with all their examples.
test-integration: .venv/installed-dev
	$(PYTEST) -m "(integration or slow or hypothesis) and not full"

test-full: .venv/installed-dev tools
	$(PYTEST)
	$(MAKE) test-postgres

# The tests that are written for one node, with its ledger on PostgreSQL. TESTS names some of them.
test-postgres: .venv/installed-dev
	$(PYTEST) -m "not full" --ledger postgres $(TESTS) \
		$(addprefix --ignore=tests/,ledger/postgres deploy faults languages shacl test_benchmarks.py)

# Programs that tests run against the server. Each needs an environment of its own.
tools: $(TOOLS:%=.venv/tools/%/installed) .venv/tools/axe/installed
tools: $(if $(shell command -v micromamba),.venv/tools/deploy/installed)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks --plot docs/performance.svg

benchmark-cluster: .venv/installed-dev
	$(BIN)/python -m benchmarks.cluster

benchmark-crawl: .venv/tools/openmetadata/installed
	$(BIN)/python -m benchmarks.crawl

benchmark-dbt: .venv/installed-dev
	$(BIN)/python -m benchmarks.dbt

benchmark-sheets: .venv/installed-dev
	$(BIN)/python -m benchmarks.sheets

benchmark-waits: .venv/installed-dev
	$(BIN)/python -m benchmarks.waits

benchmark-pages: .venv/installed-dev
	$(BIN)/python -m benchmarks.pages

benchmark-past: .venv/installed-dev
	$(BIN)/python -m benchmarks.past

benchmark-queries: .venv/tools/datahub/installed
	$(BIN)/python -m benchmarks.queries

benchmark-registry: .venv/installed-dev
	$(BIN)/python -m benchmarks.registry

# A lock holds names and versions only.
COMPILE := $(UV) pip compile --python-version 3.11 --no-header --no-annotate
lock:
	$(COMPILE) pyproject.toml --extra dev --universal --output-file requirements.lock
	for tool in $(TOOLS); do \
		$(COMPILE) tests/tools/$$tool.in \
			$$([ $$tool = dbt ] || echo --override tests/tools/overrides.txt) \
			--output-file tests/tools/$$tool.lock || exit; \
	done

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Catagraph needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	@$(BIN)/python -m compileall -q kg api
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	@$(BIN)/python -m compileall -q kg api
	@touch $@ .venv/installed

.venv/tools/%/installed: tests/tools/%.lock | .venv/installed-dev
	$(UV) venv --clear --python $(BIN)/python $(@D)
	$(UV) pip install --python $(@D)/bin/python --no-deps --compile-bytecode --requirement $<
	@touch $@

.venv/tools/axe/installed: tests/tools/axe.txt | .venv/installed-dev
	mkdir -p $(@D)
	npm install --silent --no-save --no-audit --no-fund --ignore-scripts --prefix $(@D) $$(cat $<)
	@touch $@

.venv/tools/deploy/installed: tests/tools/deploy.txt | .venv/installed-dev
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --override-channels --channel conda-forge --file $<
	@touch $@
