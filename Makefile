PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --no-compile

.PHONY: study test setup lint record lock

study: setup  # more options: make study ARGS="--profile full"
	$(BIN)/xai-study run $(ARGS)

test: setup
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

setup: .venv/ready

.venv/ready: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --no-deps -r requirements.txt
	$(INSTALL) --quiet --no-build-isolation --no-deps -e .
ifdef PYTHONDONTWRITEBYTECODE  # then every import would compile again
	$(BIN)/python -m compileall -qq -j 0 .venv/lib || true  # some packages ship files that are not meant to compile
endif
	touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

record: setup
	$(BIN)/xai-study run --record $(ARGS)

lock:  # needs uv
	uv pip compile pyproject.toml --all-extras --universal --fork-strategy fewest --python-version 3.11 \
		--no-header --no-annotate -o requirements.txt
