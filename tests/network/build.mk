# The network's pure parts, and its filter: unit tests and fuzz targets. None makes an Internet socket.

FLAGS_tests/network := -iquote . -Ivmm/rules -Ivmm/proto -Ivmm/include -Ivirtio -Itests/unit \
	-Itests/fuzz
NETWORK_SUBJECTS := $(RULES_SOURCES) guest-init/dns.c tools/egress/hosts.c vmm/lib/connections.c
NETWORK_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/network/test_*.c))

TEST_PRODUCTS += $(NETWORK_TESTS)
UNIT_TESTS += $(NETWORK_TESTS)
FUZZ_SOURCES_rules := $(NETWORK_SUBJECTS)
FUZZ_SOURCES_names := $(NETWORK_SUBJECTS)
FUZZ_RUNS_tunnels := 3000

$(BUILD)/tests/network/test_confine: $(call objects,sanitized,tools/egress/confine.c)
$(NETWORK_TESTS): $(BUILD)/%: $(BUILD)/obj/sanitized/%.o $(BUILD)/obj/sanitized/subjects.a \
		$(call objects,sanitized,tests/unit/unit.c $(NETWORK_SUBJECTS))
	$(LINK_SANITIZED) $(BUILD)/obj/sanitized/subjects.a -lcmocka -lseccomp $(SUBJECT_LIBRARIES)
