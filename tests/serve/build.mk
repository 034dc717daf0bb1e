# The server's pure parts: unit tests and fuzz targets. None of them makes a socket.

FLAGS_tests/serve := -iquote . -Ivmm/rules -Ivmm/proto -Ivmm/include -Ivirtio -Itools/common \
	-Itests/unit -Itests/fuzz
SERVE_SUBJECTS := $(RULES_SOURCES) tests/serve/no_host.c \
	$(addprefix tools/serve/,backlog.c config.c document.c fields.c match.c orders.c problem.c \
		reach.c tiers.c util.c)
SERVE_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/serve/test_*.c))

# For tests/e2e/server.py and under_systemd.sh.
TEST_PACKAGES += python3-jsonschema python3-yaml python3-prometheus-client systemd
TEST_PRODUCTS += $(SERVE_TESTS)
UNIT_TESTS += $(SERVE_TESTS)
FUZZ_SOURCES_requests := $(SERVE_SUBJECTS)

$(SERVE_TESTS): $(BUILD)/%: $(BUILD)/obj/sanitized/%.o $(BUILD)/obj/sanitized/subjects.a \
		$(call objects,sanitized,tests/unit/unit.c $(SERVE_SUBJECTS))
	$(LINK_SANITIZED) $(BUILD)/obj/sanitized/subjects.a -lcmocka $(SUBJECT_LIBRARIES)
