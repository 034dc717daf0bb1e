# What the emulated host's tests need: a stand-in for the monitor, and a daemon without its QEMU.

ifeq ($(ARCH),x86_64)

EMUHOST_RIG_SOURCES := tests/emuhost/rig.c $(addprefix tools/emuhost/outer/,server.c files.c) \
	$(EMUHOST_LINK_SOURCES)
EMUHOST_RIG_FLAGS := -Itests/emuhost -Itools/emuhost/outer -Itools/emuhost/link
FLAGS_tests/emuhost := $(EMUHOST_RIG_FLAGS)
FLAGS_tests/fuzz += $(EMUHOST_RIG_FLAGS)

TEST_PACKAGES += libcmocka-dev procps
TEST_PRODUCTS += $(BUILD)/tests/emuhost-puppet $(BUILD)/tests/test_emuhost_link
UNIT_TESTS += $(BUILD)/tests/test_emuhost_link

$(BUILD)/tests/emuhost-puppet: $(call objects,musl,tests/emuhost/puppet.c)
	$(LINK_MUSL)

$(BUILD)/tests/test_emuhost_link: \
		$(call objects,sanitized,tests/emuhost/test_link.c $(EMUHOST_RIG_SOURCES))
	$(LINK_SANITIZED) -lcmocka

endif
