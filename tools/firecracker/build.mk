# mayfly-firecracker, which is `mayfly firecracker`.

FIRECRACKER := $(LIBEXEC)/mayfly-firecracker
FLAGS_tools/firecracker := -Ivmm/include $(LIBRARY_INSIDES) -Ivmm/proto -Itools/common

PACKAGES += libmicrohttpd-dev
TEST_PACKAGES += python3-requests-unixsocket
PRODUCTS += $(FIRECRACKER)
TEST_PRODUCTS += $(BUILD)/tests/firecracker-init

# It links the library's insides, since its guests have a kernel and an init that are not mayfly's.
$(FIRECRACKER): $(call objects,host,$(wildcard tools/firecracker/*.c) $(COMMON_SOURCES) \
		$(LIBRARY_SOURCES))
	$(LINK) -lmicrohttpd -ljansson -lnettle

$(BUILD)/tests/firecracker-init: $(call objects,musl,tests/programs/firecracker_init.c)
	$(LINK_MUSL)
