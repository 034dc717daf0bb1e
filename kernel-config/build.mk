# The guest kernel. The script caches it outside the checkout.

PACKAGES += flex bison bc libelf-dev xz-utils $(if $(KERNEL_SRC),,linux-source-6.12)
PRODUCTS += $(LIBEXEC)/vmlinux

# Holds the value of KERNEL_SRC, so that changing it counts as changing an input.
$(BUILD)/kernel-source: FORCE
	@mkdir -p $(@D)
	@echo '$(KERNEL_SRC)' | cmp -s - $@ || echo '$(KERNEL_SRC)' >$@

$(LIBEXEC)/vmlinux: $(wildcard kernel-config/*.config kernel-config/*.sh) $(BUILD)/kernel-source
	@mkdir -p $(@D)
	@kernel-config/build-kernel.sh $(ARCH) $@

.PHONY: FORCE
