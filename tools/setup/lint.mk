# The linters. `make lint ONLY=tools/cli` checks one folder.

ONLY ?= .
sources = $(sort $(patsubst ./%,%,$(shell find $(ONLY) -path ./build -prune -o -name '$(1)' -print)))
C_SOURCES = $(call sources,*.c)
C_FILES = $(C_SOURCES) $(call sources,*.h)
SHELL_FILES = $(call sources,*.sh) $(wildcard .ci/run)
TYPED_PYTHON = $(filter-out tests/%,$(call sources,*.py))

# Each file is analysed for a processor that it is built for. An arm64 machine leaves out x86-64's.
ONLY_X86 := vmm/monitor/x86_64/% vmm/lib/x86_64/% tools/emuhost/% tools/bench/% tests/emuhost/% \
	tests/guests/% tests/confinement/census.c tests/fuzz/fuzz_emuhost_link.c
ARM64_SOURCES = $(filter vmm/monitor/aarch64/% vmm/lib/aarch64/% tests/arm64/census.c \
	tests/arm64/test_hosts.c,$(C_SOURCES))
OTHER_SOURCES = $(filter-out $(ARM64_SOURCES) $(if $(filter aarch64,$(ARCH)),$(ONLY_X86)),$(C_SOURCES))

# Debian 12 has no ruff, so the linters (and nothing else) need PyPI.
RUFF_VERSION := 0.6.9
RUFF_HOME := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mayfly-build/ruff-$(RUFF_VERSION)
RUFF := $(RUFF_HOME)/bin/ruff
MYPY := /usr/bin/mypy --strict --config-file tools/setup/mypy.ini --cache-dir $(BUILD)/mypy

$(RUFF):
	/usr/bin/python3 -m venv $(RUFF_HOME)
	$(RUFF_HOME)/bin/pip install --quiet ruff==$(RUFF_VERSION)

.PHONY: lint lint-text format
lint:
	@$(INSTALL_PACKAGES) $(PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES) $(CROSS_PACKAGES)
	@$(MAKE) $(PARALLEL) --keep-going lint-text $(addprefix tidy/,$(OTHER_SOURCES))
	@$(if $(ARM64_SOURCES),$(MAKE) $(PARALLEL) --keep-going ARCH=aarch64 \
		$(addprefix tidy/,$(ARM64_SOURCES)))

lint-text: $(RUFF)
	@clang-format --dry-run --Werror $(C_FILES) </dev/null
	@shellcheck $(SHELL_FILES)
	@$(RUFF) check --quiet $(ONLY)
	@$(RUFF) format --quiet --check $(ONLY)
	@$(if $(TYPED_PYTHON),$(MYPY) $(TYPED_PYTHON))

tidy/%.c: | $(GENERATED_HEADERS)
	@clang-tidy --quiet $*.c -- --target=$(ARCH)-linux-gnu $(LANGUAGE) $(call folder_flags,$*.c) 2>/dev/null

format: $(RUFF)
	@$(if $(C_FILES),clang-format -i $(C_FILES))
	@$(RUFF) format --quiet $(ONLY)
