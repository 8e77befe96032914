PYTHON ?= python3
UV := .tools/bin/uv

.PHONY: install demo test lint docs

install: $(UV)
	$(UV) sync --frozen --python $(PYTHON)

demo: install
	.venv/bin/flapcast demo

# Two workers already fill two cores, and Polars' threads would only wait for each other.
test: install
	POLARS_MAX_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

docs: install
	.venv/bin/python docs/generate.py

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
