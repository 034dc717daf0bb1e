# mayfly's entry points. Each folder says how it is built in its own build.mk.
#
#   make          build everything into build/
#   make demo     install what is missing, build, and run Python in a clone
#   make test     install what is missing, build, and run every test
#   make bench    measure
#   make lint     run the linters; `make format` rewrites what they would flag

VERSION := 0.1.0
BUILD := build
LIBEXEC = $(BUILD)/lib/mayfly

# What the folders add to.
PRODUCTS :=
TEST_PRODUCTS :=
PACKAGES := gcc make libc6-dev pkg-config musl-dev linux-libc-dev
TEST_PACKAGES := python3-pytest
LINT_PACKAGES := clang-format clang-tidy shellcheck mypy python3-venv

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-print-directory --no-builtin-rules

include tools/setup/architecture.mk tools/setup/toolchain.mk
include virtio/build.mk vmm/proto/build.mk vmm/rules/build.mk
include kernel-config/build.mk vmm/monitor/build.mk vmm/lib/build.mk guest-init/build.mk
include $(wildcard tools/*/build.mk tests/*/build.mk)
include tools/setup/lint.mk

INSTALL_PACKAGES := tools/setup/install-packages.sh
PARALLEL := -j$(shell nproc)

.PHONY: all demo test test-products clean
all: $(PRODUCTS)

test-products: all $(TEST_PRODUCTS)

demo:
	@$(INSTALL_PACKAGES) $(PACKAGES)
	@$(MAKE) $(PARALLEL) all default-image
	$(BUILD)/bin/mayfly run -- python3 -c \
		'import platform as p; print("Python", p.python_version(), "on Linux", p.release())' </dev/null

test:
	@$(INSTALL_PACKAGES) $(PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) $(PARALLEL) test-products
	@$(MAKE) test-unit fuzz-coverage test-proof
	@$(MAKE) test-e2e
	@$(MAKE) test-tiers

clean:
	rm -rf $(BUILD)
