VERSION := $(shell cat .python-version)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
IS_RIGHT := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")'
# The first of these that is that version, whatever `python3` is. Or name one: make PYTHON=...
PYTHON ?= $(shell for python in python$(VERSION) python3 python "py -$(VERSION)" \
	"$$(uv python find --no-project $(VERSION) 2>/dev/null)" "$$(pyenv prefix $(VERSION) 2>/dev/null)/bin/python"; \
	do $$python $(IS_RIGHT) 2>/dev/null && echo "$$python" && break; done)
MISSING := Python $(VERSION) is needed: get it with `uv python install $(VERSION)` or from python.org

.PHONY: demo test lint

demo: .venv/core
	$(BIN)/erisk-bot demo

test: .venv/everything
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/made: .python-version
	@$(BIN)/python $(IS_RIGHT) 2>/dev/null || $(or $(PYTHON),$(error $(MISSING))) -m venv --clear .venv
	touch $@

.venv/core: .venv/made pyproject.toml
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/everything: .venv/made pyproject.toml
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/core
