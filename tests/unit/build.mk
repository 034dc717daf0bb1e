# Unit tests: each test_*.c here is a cmocka program, under ASan and UBSan.

# Tests name a header by its path. The other folders are for the headers that those include.
SUBJECT_FLAGS := -iquote . -Ivirtio -Ivmm/proto -Ivmm/include -Ivmm/monitor/$(ARCH) -Ivmm/lib/$(ARCH)
FLAGS_tests/unit := $(SUBJECT_FLAGS)

# What the tests and the fuzz targets share, and what they test. Each links what it uses.
SUBJECT_SOURCES = $(addprefix tests/unit/,fixtures.c driver.c vsock_guest.c) \
	$(VIRTIO_SOURCES) $(PROTO_SOURCES) $(COMMON_SOURCES) guest-init/image.c \
	$(addprefix vmm/monitor/,extents.c failure.c loader.c serial.c snapshot_file.c x86_64/kernel.c) \
	$(addprefix vmm/lib/,big_files.c error.c manifest.c overtime.c paths.c sized.c transcript.c)
SUBJECT_LIBRARIES := -ljansson -lnettle

OWN_UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))

TEST_PACKAGES += libcmocka-dev
TEST_PRODUCTS += $(OWN_UNIT_TESTS)
UNIT_TESTS += $(OWN_UNIT_TESTS)

$(BUILD)/obj/sanitized/subjects.a: $(call objects,sanitized,$(SUBJECT_SOURCES))
	@rm -f $@ && $(AR) rcs $@ $^

$(OWN_UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/sanitized/%.o \
		$(call objects,sanitized,tests/unit/unit.c) $(BUILD)/obj/sanitized/subjects.a
	$(LINK_SANITIZED) -lcmocka $(SUBJECT_LIBRARIES)

# Any folder may add to UNIT_TESTS, so it is expanded only when all have been read.
.SECONDEXPANSION:
.PHONY: test-unit
test-unit: $$(UNIT_TESTS)
	@tests/unit/run.sh $^
