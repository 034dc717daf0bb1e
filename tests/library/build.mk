# Host programs that use libmayfly as others' programs would, and one for an image with no libc.

FLAGS_tests/library := -Ivmm/include
FLAGS_docs := -Ivmm/include # for linting the example
LIBRARY_TESTS := $(addprefix $(BUILD)/tests/library/,busy_host cycles doomed_save)

TEST_PACKAGES += busybox-static g++ patch
TEST_PRODUCTS += $(LIBRARY_TESTS) $(BUILD)/tests/library/report

$(LIBRARY_TESTS): $(BUILD)/%: $(BUILD)/obj/host/%.o $(LIBRARY)
	$(LINK)

$(BUILD)/tests/library/report: $(call objects,musl,tests/library/report.c)
	$(LINK_MUSL)
