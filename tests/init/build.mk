# Unit tests of init's parts.

FLAGS_tests/init := -iquote . -Ivmm/proto -Itests/unit

TEST_PRODUCTS += $(BUILD)/tests/init/test_patrol
UNIT_TESTS += $(BUILD)/tests/init/test_patrol

$(BUILD)/tests/init/test_patrol: $(call objects,sanitized,tests/init/test_patrol.c tests/unit/unit.c \
		$(addprefix guest-init/,cgroup.c cgroup_gvisor.c cgroup_v1.c cgroup_v2.c text_file.c)) \
		$(BUILD)/obj/sanitized/subjects.a
	$(LINK_SANITIZED) -Wl,--wrap=monotonic_us -lcmocka
