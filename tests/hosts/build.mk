# Tests of what real hosts have and the emulated host lacks. See docs/hosts.md.

ifeq ($(ARCH),x86_64)

FLAGS_tests/hosts := $(FLAGS_vmm/monitor) -iquote . -Itests/unit
HOSTS := $(BUILD)/tests/hosts

TEST_PRODUCTS += $(addprefix $(HOSTS)/,test_x86_hosts faulty vmm-on-newer-musl vmm-with-lost-page)
UNIT_TESTS += $(HOSTS)/test_x86_hosts

$(HOSTS)/test_x86_hosts: $(call objects,sanitized,tests/unit/unit.c vmm/monitor/failure.c \
		$(addprefix tests/hosts/,test_x86_hosts.c model_kvm.c) \
		$(addprefix vmm/monitor/x86_64/,cpuid.c msrs.c state.c))
	$(LINK_SANITIZED) -lcmocka

$(HOSTS)/faulty: $(call objects,host,tests/hosts/faulty.c)
	$(LINK) -lseccomp

$(HOSTS)/vmm-on-newer-musl: $(call objects,musl,tests/hosts/newer_musl.c $(MONITOR_SOURCES))
	$(LINK_WITH_CORE)

$(HOSTS)/vmm-with-lost-page: $(call objects,musl,tests/hosts/lost_page.c $(MONITOR_SOURCES))
	$(LINK_WITH_CORE) -Wl,--wrap=syscall

# kvm_intel in Bochs. It takes minutes, and is not part of `make test`.
# Unpacking 6.1, which is compressed with xz, would take Bochs minutes more.
INTEL_KERNEL ?= linux-image-6.12-amd64
INTEL_KERNEL_FILES = $(subst /$(EMUHOST_KERNEL_PACKAGE)-,/$(INTEL_KERNEL)-,$(EMUHOST_KERNEL))
INTEL_PACKAGES := bochs bochs-term bochsbios vgabios isolinux syslinux-common xorriso busybox-static

.PHONY: test-intel
test-intel:
	@$(INSTALL_PACKAGES) $(PACKAGES) $(INTEL_PACKAGES)
	@$(MAKE) $(PARALLEL) all $(HOSTS)/faulty
	@tools/emuhost/fetch-kernel.sh $(INTEL_KERNEL) $(INTEL_KERNEL_FILES)
	@tests/hosts/bochs.sh $(BUILD) $(INTEL_KERNEL_FILES)

endif
