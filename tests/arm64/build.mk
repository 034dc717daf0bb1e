# What tests the arm64 port.

FLAGS_tests/arm64 = $(SUBJECT_FLAGS) $(FLAGS_vmm/monitor)
ARM64_TESTS := $(BUILD)/tests/arm64

# --- On any processor: the reader of kernels ---

TEST_PRODUCTS += $(ARM64_TESTS)/test_kernel
UNIT_TESTS += $(ARM64_TESTS)/test_kernel
FUZZ_SOURCES_arm64_kernel := vmm/monitor/aarch64/kernel.c
FUZZ_RUNS_arm64_kernel := 3000

$(ARM64_TESTS)/test_kernel: $(call objects,sanitized,tests/arm64/test_kernel.c tests/unit/unit.c \
		vmm/monitor/aarch64/kernel.c) $(BUILD)/obj/sanitized/subjects.a
	$(LINK_SANITIZED) -lcmocka

# --- Built only for arm64. `make cross-arm64` runs the first ---

ifeq ($(ARCH),aarch64)

TEST_PRODUCTS += $(ARM64_TESTS)/test_hosts $(ARM64_TESTS)/census
UNIT_TESTS += $(ARM64_TESTS)/test_hosts

$(ARM64_TESTS)/test_hosts: $(call objects,host,tests/arm64/test_hosts.c tests/unit/unit.c \
		$(addprefix vmm/monitor/,failure.c aarch64/gic.c aarch64/platform.c aarch64/registers.c))
	$(LINK) -Wl,--wrap=kvm_call -lcmocka

$(ARM64_TESTS)/census: tests/arm64/census.c
	@mkdir -p $(@D) && echo "  CC    $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) -O2 -ffreestanding -fno-pie -fno-stack-protector -nostdlib -static \
		-mgeneral-regs-only -Wl,-e,0,--build-id=none,--section-start=.head=0x200000,-Ttext=0x200100 \
		-o $@.elf $<
	@$(OBJCOPY) -O binary $@.elf $@

.PHONY: test-arm64-hosts
test-arm64-hosts: $(ARM64_TESTS)/test_hosts
	@$(RUN_BUILT) $<

endif

# --- In an emulated machine ---

# `make test-arm64`: the end-to-end tests, cross-compiled, on Linux's own KVM in an emulated arm64
# machine. `make test-arm64 ARM64_E2E="tests/e2e -k timeout"` runs others.

ARM64_KERNEL ?= linux-image-arm64
ARM64_CPU ?= cortex-a72
# The one left out needs NumPy, and only the default image is made for arm64.
ARM64_E2E ?= $(patsubst %,tests/e2e/test_%.py,arm64 run limits guest templates forks snapshots \
	confinement surface) -k 'not from_a_warm_python'

.PHONY: test-arm64
test-arm64:
	@$(INSTALL_PACKAGES) $(PACKAGES) $(CROSS_PACKAGES) qemu-system-arm
	@$(MAKE) $(PARALLEL) $(IMAGE_TOOL)
	@$(MAKE) $(PARALLEL) ARCH=aarch64 arm64-parts
	tests/arm64/run.sh --model $(ARM64_CPU) -- $(PYTEST) $(ARM64_E2E)

ifneq ($(CROSS_COMPILE),)

ARM64_HOST := $(BUILD)/host

# What the programs link, what `mayfly image build` runs, and what the tests do.
ARM64_HOST_PACKAGES = $(filter %-dev,$(PACKAGES)) base-files base-passwd bash busybox-static \
	coreutils dash diffutils findutils grep gzip libc-bin mawk mount procps sed tar util-linux \
	apt attr debian-archive-keyring e2fsprogs erofs-utils fakeroot mmdebstrap perl xz-utils \
	binutils gcc make $(filter python3-%,$(TEST_PACKAGES))

ARM64_DATA := $(TEST_DATA_DIR)-arm64-$(shell cat tools/image/debian.c tests/arm64/make-image.sh | \
	sha256sum | cut -c 1-16)

.PHONY: arm64-parts arm64-machine
arm64-parts: all arm64-machine $(ARM64_DATA)/images/default.img \
	$(addprefix $(BUILD)/tests/,confinement/probe confinement/registers confinement/without \
		library/doomed_save arm64/census mute-initramfs saboteur-initramfs)

# Naming the smallest maker of initramfs files keeps apt from choosing the largest.
arm64-machine:
	@$(UNPACK_PACKAGES) arm64 $(ARM64_HOST)/root $(ARM64_HOST_PACKAGES)
	@$(UNPACK_PACKAGES) arm64 $(ARM64_HOST)/kernel $(ARM64_KERNEL) tiny-initramfs
	@mkdir -p $(ARM64_DATA) && ln -sfn $(ARM64_DATA) $(ARM64_HOST)/data

$(ARM64_DATA)/images/default.img:
	@tests/arm64/make-image.sh build/lib/mayfly/mayfly-image $(ARM64_DATA)

endif
