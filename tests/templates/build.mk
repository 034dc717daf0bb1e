# Unit tests of how templates are made.

FLAGS_tests/templates := $(FLAGS_vmm/lib) -Itests/unit

TEST_PRODUCTS += $(BUILD)/tests/templates/test_working_set
UNIT_TESTS += $(BUILD)/tests/templates/test_working_set

$(BUILD)/tests/templates/test_working_set: $(call objects,sanitized,tests/unit/unit.c \
		tests/templates/test_working_set.c vmm/lib/working_set.c) $(BUILD)/obj/sanitized/subjects.a
	$(LINK_SANITIZED) -Wl,--wrap=path_of_cache -lcmocka
