# Needs only Python 3.11 or later. To choose one: make demo PYTHON=python3.13
PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv --quiet --system-certs

export DAGSTER_DISABLE_TELEMETRY := 1

# uv is several times quicker than pip, but does not read pip's settings for a private index.
install = $(UV) pip install --python $(BIN)/python --compile-bytecode -c constraints.txt -e $(1) \
	|| $(BIN)/python -m pip install --quiet -c constraints.txt -e $(1)

.PHONY: help demo test lint dev constraints

help: ## List these commands
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/make \1: \2/p' Makefile

demo: .venv/.product ## Load the bundled example and show the table
	@$(BIN)/python -m compileall -q fileloop_assets
	$(BIN)/fileloop demo

test: lint ## Run every check and every test
	$(BIN)/pytest -n 2 --dist loadfile

lint: dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Many tests start the program, which would compile itself each time under PYTHONDONTWRITEBYTECODE.
dev: .venv/.dev ## Set up .venv with the development tools
	@$(BIN)/python -m compileall -q fileloop_assets

constraints: $(BIN)/uv ## Pin what pyproject.toml now needs; UPGRADE=1 also moves the other pins
	echo uv | $(UV) pip compile pyproject.toml - --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate $(if $(UPGRADE),--upgrade) --output-file constraints.txt
	sed -i.old 's/ *;.*//' constraints.txt && rm constraints.txt.old

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("fileloop needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt uv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing fileloop into .venv"
	@$(call install,.)
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing fileloop and the development tools into .venv"
	@$(call install,'.[dev]')
	@touch $@ .venv/.product
