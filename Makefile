PYTHON ?= python3
BIN := .venv/bin
BENCH := build/bench
SOURCES := pyproject.toml setup.py $(shell find respstore -type f ! -name '*.pyc')
# Tests that ARGS names are run even if they are slow.
MARKS := $(if $(ARGS),,not slow)
PYTEST_OPTIONS = -p no:respstore -n 2 -m "$(MARKS)"

.PHONY: run example test test-compiled test-slow test-select wheels test-wheels lint bench fuzz suite clean

# Prints the given port if it is free. Port 0 stands for any.
FREE_PORT = $(BIN)/python -c "import socket, sys; \
	print(socket.create_server(('127.0.0.1', int(sys.argv[1]))).getsockname()[1])"
HTTP_PORT ?= $(shell $(FREE_PORT) 8080 2>/dev/null || $(FREE_PORT) 0)

# Start the compiled server with its console. Pass directives as in: make run ARGS="--port 6380"
run: .venv/installed
	$(BIN)/respstore $(ARGS) $(if $(findstring --http-port,$(ARGS)),,--http-port $(HTTP_PORT))

# Start the FastAPI service in examples/shop, beside a throwaway server.
example: .venv/installed
	$(BIN)/pip install --quiet -r examples/shop/requirements.txt
	$(BIN)/respstore run -- $(BIN)/python examples/shop/run.py $(ARGS)

# Test the source as it stands, interpreted.
test: .venv/tools
	$(BIN)/python -m pytest $(PYTEST_OPTIONS) $(ARGS)

# Test the installed build. Unlike `python -m pytest`, this leaves the checkout off the import path.
test-compiled: .venv/tools .venv/installed
	rm -rf build/tests && mkdir -p build/tests
	cp -r tests docs examples conf tools pyproject.toml *.md build/tests
	cd build/tests && ../../$(BIN)/python -m pytest $(PYTEST_OPTIONS) $(ARGS)

# The long proofs, on the installed build: simulations, crashes, and clusters with real Sentinel.
# The simulation's deliberate faults are patched into the code, so they are tried on the source.
test-slow:
	$(MAKE) test-compiled MARKS=slow
ifndef ARGS
	$(MAKE) test ARGS=tests/simulation/test_simulation.py::test_a_fault_in_the_code_is_found
endif

# The test kit with the select() call that Windows gives it, in place of epoll or kqueue.
test-select: .venv/tools
	EMBEDDED_SELECTOR=select $(MAKE) test ARGS="tests/testing $(ARGS)"

# Fill dist/ with the source archive, a pure wheel, and a compiled wheel for this Python and platform.
# On Linux, auditwheel checks which systems the compiled one runs on, and names it for them.
wheels: .venv/tools
	rm -rf dist
	RESPSTORE_PURE=1 $(BIN)/python -m build
	RESPSTORE_PURE=0 $(BIN)/python -m build
ifeq ($(shell uname),Linux)
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --strip --wheel-dir dist dist/*-linux_*.whl
	rm dist/*-linux_*.whl
endif

# Install each file of dist/ as a user would, then run the tests on the compiled wheel.
test-wheels: wheels
	$(BIN)/python tools/check-install dist/*
	$(BIN)/pip install --force-reinstall --no-deps dist/*-cp3*.whl
	touch .venv/installed
	$(MAKE) test-compiled

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=. $(BIN)/lint-imports

# Against the newest Redis, Valkey and fakeredis. It needs Debian's apt, to fetch the first two.
bench: $(BENCH)/installed
	$(BENCH)/bin/python bench/compare.py $(ARGS)
ifndef ARGS
	$(BENCH)/bin/python bench/embedded.py
	PYTHONPATH=. $(BENCH)/bin/python bench/embedded.py
	$(BENCH)/bin/python bench/objectstore_client.py
endif

# Random commands, played to the source and to Redis.
fuzz: .venv/tools
	$(BIN)/python -m tests.fuzz $(ARGS)

# Redis's own tests. They need Linux, root, tclsh and iproute2.
suite: .venv/installed
	tools/redis-suite --server $(BIN)/respstore --known-failures docs/compatibility.md $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: $(SOURCES) | $(BIN)/pip
	rm -rf build/lib*
	$(BIN)/pip install ".[http]"
	touch $@

# Benchmarks get an environment of their own, with only what the README's install line brings and
# fakeredis. A package among the development tools could otherwise change a figure.
$(BENCH)/installed: $(SOURCES)
	rm -rf $(BENCH) build/lib*
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/pip install ".[client]" "fakeredis[json,lua,probabilistic]"
	touch $@

# The dependencies alone, so that testing the source does not wait for the compiler.
.venv/tools: pyproject.toml | $(BIN)/pip
	$(BIN)/python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
	print(*p['dependencies'], *p['optional-dependencies']['dev'], sep='\n')" > .venv/tools.txt
	$(BIN)/pip install -r .venv/tools.txt
	touch $@
