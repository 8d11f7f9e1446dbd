PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo docs test gpu

setup: .venv/ready

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/unsmooth sweep digits --methods plain,dsgnn,residual,tgcl+residual --depths 2,8,32 --seeds 2 --epochs 150 --out out/demo
	$(BIN)/python examples/depth_pays.py

docs: setup
	$(BIN)/mkdocs build

test: docs
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

gpu: setup
	$(BIN)/python -c "import sys, torch; sys.exit(None if torch.cuda.is_available() else 'PyTorch finds no GPU.')"
	UNSMOOTH_TRITON=0 $(BIN)/pytest -m gpu
	UNSMOOTH_TRITON=1 $(BIN)/pytest -m gpu
	UNSMOOTH_TRITON=0 $(BIN)/python benchmarks/speed.py --device cuda
	UNSMOOTH_TRITON=1 $(BIN)/python benchmarks/speed.py --device cuda
