PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark gpu

demo: .venv/package
	$(BIN)/vicinal example demo
	$(BIN)/vicinal train --edges demo/edges.csv --nodes demo/nodes.csv --target plan --out demo/run --overwrite

# A process for each core, with one thread each. Tests of threading ask for more themselves.
test: .venv/tools
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/tools benchmarks/.peers
	$(BIN)/python benchmarks/run.py $(ARGS)

gpu: .venv/tools
	$(BIN)/python -c 'import torch; assert torch.cuda.is_available(), "There is no GPU."'
	$(BIN)/pytest tests/gpu/test_on_device.py
	VICINAL_TRITON=1 $(BIN)/pytest tests/gpu tests/ops/test_tracing.py
	VICINAL_TRITON=1 $(BIN)/python benchmarks/gpu.py --sums

.venv/package: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/tools: .venv/package
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# DGL's own requirements would replace PyTorch, so it lives in a folder of its own.
benchmarks/.peers: | .venv/tools
	$(BIN)/pip install --quiet --no-deps --target $@ dgl==2.1.0 grakel==0.1.11 setuptools==69.5.1
