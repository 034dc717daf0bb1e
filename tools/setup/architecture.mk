# Which processor to build for. `make ARCH=aarch64` on another kind of machine cross-compiles into
# build/aarch64, against Debian's arm64 libraries, which are unpacked and not installed.

NATIVE_ARCH := $(shell uname -m)
ARCH := $(NATIVE_ARCH)

DEBIAN_ARCH_x86_64 := amd64
DEBIAN_ARCH_aarch64 := arm64
DEBIAN_ARCH := $(DEBIAN_ARCH_$(ARCH))
ifeq ($(DEBIAN_ARCH),)
$(error mayfly has no port to "$(ARCH)"; ARCH must be x86_64 or aarch64)
endif

ifneq ($(NATIVE_ARCH),aarch64)
CROSS_PACKAGES := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
endif
UNPACK_PACKAGES := tools/setup/unpack-packages.sh

# These three stay empty in a native build. The last runs a program that has just been built.
CROSS_COMPILE :=
SYSROOT :=
RUN_BUILT :=

.PHONY: sysroot
sysroot:

ifneq ($(ARCH),$(NATIVE_ARCH))

ifneq ($(ARCH),aarch64)
$(error only ARCH=aarch64 can be cross-compiled)
endif
ifneq ($(filter demo test test-e2e test-unit test-clients bench default-image,$(MAKECMDGOALS)),)
$(error this machine cannot run an $(ARCH) build; use `make test-arm64`)
endif

BUILD := $(BUILD)/$(ARCH)
PACKAGES += $(CROSS_PACKAGES)
CROSS_COMPILE := $(ARCH)-linux-gnu-
SYSROOT := $(abspath $(BUILD))/sysroot
RUN_BUILT := qemu-$(ARCH) -L $(SYSROOT)
export CROSS_COMPILE SYSROOT RUN_BUILT

sysroot:
	@$(UNPACK_PACKAGES) $(DEBIAN_ARCH) $(SYSROOT) libcmocka-dev $(filter %-dev,$(PACKAGES))

endif

# Everything but the kernel, which takes minutes.
.PHONY: programs cross-arm64
.SECONDEXPANSION:
programs: $$(filter-out %/vmlinux,$$(PRODUCTS))

cross-arm64:
	@$(INSTALL_PACKAGES) $(PACKAGES) $(CROSS_PACKAGES)
	@$(MAKE) $(PARALLEL) ARCH=aarch64 programs test-arm64-hosts
