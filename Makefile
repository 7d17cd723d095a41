# The everyday commands. CMake does the building.
BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
# For gpu-test and bench: the Python that has the frameworks.
PYTHON ?= python3
# PREBUILT=1 uses $(BUILD) as it is, on a machine that cannot build it.
PREBUILT ?=
JOBS ?= $(shell nproc)
# For fuzz: run this long, on from the last time. Without it the run is brief and always the same.
SECONDS ?=
# Tracing comparisons and the stack's depth would take half of the time.
FUZZ_FLAGS = -O1 -gline-tables-only -fno-sanitize-coverage=trace-cmp,stack-depth

VENV = .venv/bin
# Debian's modules are there, where only Debian's own node would look for them.
ESLINT = NODE_PATH=/usr/share/nodejs eslint --format unix
C_FILES = $(shell find api bench examples fuzz include src standin tests \( -name '*.[ch]' -o -name '*.cpp' \) -not -path 'api/generated/*')
MAKEFLAGS += --no-print-directory
export CULENS_BUILD = $(abspath $(BUILD))

.PHONY: all install wheel tarball dist demo test install-test gpu-test bench fuzz lint format headers tables clean test-tools lint-tools
.NOTPARALLEL:

all:
ifeq ($(PREBUILT),)
	@./setup build
	@cmake -S . -B $(BUILD) -DCULENS_DEVELOP=ON --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) -j $(JOBS) >/dev/null
	@echo "Built $(BUILD)/bin/culens"
endif

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

# One build makes both, so they hold the same programs.
wheel tarball: dist

dist:
	@./setup dist
	@JOBS=$(JOBS) scripts/build-portable

demo: all
	@scripts/demo

test-tools lint-tools:
	@./setup $(@:-tools=)

test: test-tools all
	$(VENV)/python -m pytest -q -n $(JOBS) tests --ignore tests/gpu --ignore tests/install

install-test: test-tools all dist
	$(VENV)/python -m pytest -q tests/install

gpu-test: all
	@$(PYTHON) -c 'from bench.machine import gpu; exit(not gpu() and "gpu-test needs a GPU, and nvidia-smi shows none")'
	CULENS_TEST_DRIVER=real $(PYTHON) -m pytest -q -m 'any_driver and not alone' -rap tests \
		$$($(PYTHON) -c 'import xdist; print("-n $(JOBS)")' 2>/dev/null) $(PYTEST_FLAGS)
	CULENS_TEST_DRIVER=real $(PYTHON) -m pytest -q -m alone -rap tests

bench: all
	$(PYTHON) -m bench $(ONLY)

fuzz:
	@./setup fuzz
	@cmake -S . -B build-fuzz -DCULENS_DEVELOP=ON -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Fuzz \
		-DCMAKE_C_FLAGS_FUZZ='$(FUZZ_FLAGS)' -DCULENS_SANITIZE=fuzzer-no-link,address,undefined \
		-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld --log-level=WARNING >/dev/null
	@cmake --build build-fuzz -j $(JOBS) --target fuzzers >/dev/null
	python3 -m fuzz build-fuzz --jobs $(JOBS) $(if $(SECONDS),--seconds $(SECONDS)) $(ONLY)

lint: lint-tools headers all
	clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(filter %.c %.cpp,$(C_FILES)) | xargs -P $(JOBS) -n 8 clang-tidy -p $(BUILD) --quiet
	$(ESLINT) src/views/page/web
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	$(VENV)/python -m api.generator --check
	! (cd docs && for page in culens.1 man3/*.3; do groff -man -ww -z $$page; done) 2>&1 | grep .

format: lint-tools
	clang-format -i $(C_FILES)
	$(VENV)/ruff format

headers: test-tools
	@scripts/fetch-headers

tables: headers
	$(VENV)/python -m api.generator

clean:
	rm -rf $(BUILD) build-portable dist
