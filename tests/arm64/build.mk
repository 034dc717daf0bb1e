# `make test-arm64`: the end-to-end tests, cross-compiled, on Linux's own KVM in an emulated arm64
# machine. `make test-arm64 ARM64_E2E="tests/e2e -k timeout"` runs others.

ARM64_KERNEL ?= linux-image-arm64
ARM64_CPU ?= cortex-a72
ARM64_E2E ?= $(patsubst %,tests/e2e/test_%.py,arm64 run limits guest templates forks snapshots \
	confinement surface)

.PHONY: test-arm64
test-arm64:
	@$(INSTALL_PACKAGES) $(PACKAGES) $(CROSS_PACKAGES) qemu-system-arm
	@$(MAKE) $(PARALLEL) ARCH=aarch64 arm64-host
	tests/arm64/run.sh --cpu $(ARM64_CPU) -- python3 -m pytest -q -rs -p no:cacheprovider $(ARM64_E2E)

ifneq ($(CROSS_COMPILE),)

ARM64_HOST := $(BUILD)/host

# What the programs link, what `mayfly image build` runs, and what the tests do.
ARM64_HOST_PACKAGES = $(filter %-dev,$(PACKAGES)) base-files base-passwd bash busybox-static \
	coreutils dash diffutils findutils grep gzip libc-bin mawk mount procps sed tar util-linux \
	apt attr debian-archive-keyring e2fsprogs erofs-utils fakeroot mmdebstrap perl xz-utils \
	binutils gcc make python3-pytest

# The default image is built in there by mayfly itself. That takes long, so it is kept.
ARM64_DATA := $(TEST_DATA_DIR)-arm64-$(shell cat tools/image/debian.c tools/image/apt.c | \
	sha256sum | cut -c 1-16)

.PHONY: arm64-host arm64-machine
arm64-host: all arm64-machine $(ARM64_DATA)/images/default.img $(BUILD)/tests/saboteur-initramfs \
	$(addprefix $(BUILD)/tests/,confinement/probe confinement/registers confinement/without \
		library/doomed_save)

# Naming the smallest maker of initramfs files keeps apt from choosing the largest.
arm64-machine:
	@$(UNPACK_PACKAGES) arm64 $(ARM64_HOST)/root $(ARM64_HOST_PACKAGES)
	@$(UNPACK_PACKAGES) arm64 $(ARM64_HOST)/kernel $(ARM64_KERNEL) tiny-initramfs
	@mkdir -p $(ARM64_DATA) && ln -sfn $(ARM64_DATA) $(ARM64_HOST)/data

$(ARM64_DATA)/images/default.img: | arm64-machine $(CLI) $(IMAGE_TOOL) $(MONITOR)
	@echo "Building the default image under emulation (kept in $(ARM64_DATA))"
	@tests/arm64/run.sh --network -- env MAYFLY_DATA_DIR=/tmp sh -c \
		'build/bin/mayfly image build default && cp /tmp/images/default.img /run/data/new.img'
	@mkdir -p $(@D) && mv $(ARM64_DATA)/new.img $@

endif
