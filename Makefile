PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet

.PHONY: setup demo test lint

setup: .venv/.messages

demo: setup
	$(BIN)/perception demo --out out/demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.runtime: pyproject.toml tools/requirements-ros.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade 'pip>=23.1'
	$(INSTALL) --requirement tools/requirements-ros.txt
	$(INSTALL) --editable .
	touch $@

.venv/.messages: .venv/.runtime CMakeLists.txt package.xml $(wildcard msg/*.msg) tools/build_messages.sh
	tools/build_messages.sh .venv
	touch $@

.venv/.dev: tools/requirements-dev.txt | .venv/.messages
	$(INSTALL) --requirement tools/requirements-dev.txt
	$(INSTALL) --editable '.[train]'
	touch $@
