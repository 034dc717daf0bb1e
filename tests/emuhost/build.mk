# The program that the emulated host's tests run in place of the monitor.

ifeq ($(ARCH),x86_64)

TEST_PRODUCTS += $(BUILD)/tests/emuhost-puppet

$(BUILD)/tests/emuhost-puppet: $(call objects,musl,tests/emuhost/puppet.c)
	$(LINK_MUSL)

endif
