# Every target installs what it needs into .venv first.
PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS := client payload scoring language articulation startup commands

.PHONY: demo test test-slow lint stubs bench load client-wheel english papers

demo: .venv/server
	$(BIN)/thinvoice transcribe examples/audio/home.flac
	$(BIN)/thinvoice transcribe examples/audio/home.flac --grammar examples/grammars/home.jsgf --json

test: .venv/dev
	$(BIN)/pytest -q

# These need THINVOICE_DATA, root or other programs, and skip with a reason without them.
test-slow: .venv/network
	$(BIN)/pytest -q -m slow -rs

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/stubs.py --check

stubs: .venv/dev
	$(BIN)/python scripts/stubs.py

bench: .venv/dev
	for name in $(BENCHMARKS); do $(BIN)/python -m tests.bench.$$name || exit; done
	$(BIN)/python -m tests.bench.compare $(ARGS)

load: .venv/dev
	for name in load.latency load.memory bench.cuts bench.link; do $(BIN)/python -m tests.$$name || exit; done

client-wheel: .venv/dev
	$(BIN)/python scripts/client_wheel.py

# The bundled model's recipe, on the corpora under THINVOICE_DATA.
CORPORA = $(or $(THINVOICE_DATA),$(error set THINVOICE_DATA))/corpora
english: .venv/network
	mkdir -p build && $(BIN)/python scripts/general_english.py build/general.arpa
	$(BIN)/thinvoice train $(CORPORA)/an4-train $(CORPORA)/commands-train $(CORPORA)/read-train \
		--units triphones --network --epochs 20 --noise $(CORPORA)/noise/train \
		--text $(CORPORA)/read-text.txt.gz --lm build/general.arpa \
		--dev $(CORPORA)/read-dev --dev $(CORPORA)/commands-dev --dev $(CORPORA)/other-words-dev --out build/en

papers: .venv/dev
	for name in btbn tying articulation; do \
		$(BIN)/python -m thinvoice_train.studies $$name $(CORPORA) --out docs/papers $(ARGS) || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/server .venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$(@F)]'
	touch $@

.venv/network: .venv/dev
	$(BIN)/pip install --quiet --editable '.[network]' torch==2.13.0
	touch $@
