# Every target installs what it needs in .venv, and requires only Python 3.15 or later.
PYTHON ?= python3
BIN := .venv/bin
FISHER := $(BIN)/fisher
EXTRAS := cluster,parquet,sklearn

.PHONY: demo test test-fast coverage test-install lint format bench accuracy wide clean

demo: .venv/installed
	mkdir -p demo
	$(FISHER) gen-data | $(FISHER) fit -o demo/model.json --plot demo/fit.png
	$(FISHER) gen-data --seed 1 | $(FISHER) predict demo/model.json --digits 4 | head -n 5
	$(FISHER) fit -q sample_data/iris.csv -l species \
		| $(FISHER) project - sample_data/iris.csv --plot demo/axes.png -o demo/scores.csv
	$(FISHER) evaluate sample_data/iris.csv -l species --plot demo/evaluation.png
	$(FISHER) report sample_data/iris.csv -l species -o demo/report.html
	@echo "The report, the model and the figures are in demo/. The command is $(FISHER)."

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadfile

test-fast: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadfile -m "not slow"

coverage: .venv/installed-dev
	$(BIN)/coverage run -m pytest -n auto --dist loadfile
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# Installs the wheel outside the checkout, with no compiler and no extras, and runs a smoke test.
test-install:
	PYTHON=$(PYTHON) tests/install.sh

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/generate_keywords.py --check
	$(BIN)/python tools/generate_flag_reference.py --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/python tools/generate_keywords.py
	$(BIN)/python tools/generate_flag_reference.py
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Benchmarks a non-editable install in a separate environment. ROWS selects rows: ROWS='fit tall'.
bench accuracy wide:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --group bench '.[$(EXTRAS)]'
	.venv-bench/bin/python benchmarks/$(if $(filter bench,$@),run,$@).py $(ROWS)

clean:
	rm -rf .venv .venv-bench build demo

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --group dev --editable '.[$(EXTRAS)]'
	touch $@ .venv/installed
