# Fuzz targets: libFuzzer with ASan and UBSan.
#
# Every tests/*/fuzz_NAME.c is a target, compiled with its own folder's flags. It may use anything
# in SUBJECT_SOURCES (tests/unit/build.mk). For more, any build.mk may set:
#
#   FUZZ_SOURCES_NAME     other C files to link
#   FUZZ_LIBRARIES_NAME   libraries to link
#   FUZZ_OPTIONS_NAME     options for libFuzzer
#   FUZZ_RUNS_NAME        inputs tried by `make test-fuzz`; about three seconds' worth

FUZZ_SECONDS ?= 600
FUZZ_DEFAULT_RUNS := 20000
FUZZ_COVERAGE_FLOOR := 90

FUZZ_SOURCES_emuhost_link = $(EMUHOST_RIG_SOURCES)
FUZZ_RUNS_emuhost_link := 2000

define image_fuzz_target
FUZZ_SOURCES_$(1) = $$(IMAGE_FUZZ_SOURCES)
FUZZ_LIBRARIES_$(1) = $$(IMAGE_LIBRARIES)
FUZZ_OPTIONS_$(1) := -close_fd_mask=2
FUZZ_RUNS_$(1) := $(2)
endef
$(eval $(call image_fuzz_target,image_layers,1000))
$(eval $(call image_fuzz_target,image_manifest,2000))
$(eval $(call image_fuzz_target,image_words,20000))

FUZZ_OPTIONS_flags := -close_fd_mask=3
FUZZ_RUNS_block := 5000
FUZZ_RUNS_kernel := 5000
FUZZ_RUNS_packet := 2000
FUZZ_RUNS_protocol := 10000
FUZZ_RUNS_queue := 5000
FUZZ_RUNS_snapshot := 5000
FUZZ_RUNS_transport := 5000
FUZZ_RUNS_tree := 2000
FUZZ_RUNS_vsock := 5000

# --- Building ---

FLAGS_tests/fuzz += $(SUBJECT_FLAGS)

FUZZ_ENTRIES := $(wildcard tests/*/fuzz_*.c)
ifneq ($(ARCH),x86_64)
FUZZ_ENTRIES := $(filter-out %/fuzz_emuhost_link.c,$(FUZZ_ENTRIES))
endif
FUZZ_NAMES := $(patsubst fuzz_%.c,%,$(notdir $(FUZZ_ENTRIES)))
FUZZ ?= $(FUZZ_NAMES)
FUZZ_BUILD := $(BUILD)/fuzz
FUZZERS := $(addprefix $(FUZZ_BUILD)/,$(FUZZ_NAMES))

TEST_PACKAGES += clang libclang-rt-dev llvm
TEST_PRODUCTS += $(FUZZERS)

# Lines are always counted. The counts are kept only if LLVM_PROFILE_FILE says where.
FUZZ_FLAGS := $(SANITIZERS) -fprofile-instr-generate=/dev/null

$(BUILD)/obj/fuzz/%.o $(FUZZERS): private CC := clang
$(BUILD)/obj/fuzz/%.o: %.c
	$(COMPILE) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -fcoverage-mapping \
		-Wno-missing-field-initializers

fuzz_objects = $(call objects,fuzz,$(filter %/fuzz_$(1).c,$(FUZZ_ENTRIES)) $(FUZZ_SOURCES_$(1)))

# Later folders set some of these variables, so they are expanded only when all have been read.
.SECONDEXPANSION:
$(BUILD)/obj/fuzz/subjects.a: $$(call objects,fuzz,tests/fuzz/input.c $$(SUBJECT_SOURCES))
	@rm -f $@ && $(AR) rcs $@ $^

$(FUZZERS): $(FUZZ_BUILD)/%: $$(call fuzz_objects,$$*) $(BUILD)/obj/fuzz/subjects.a
	$(LINK) $(FUZZ_FLAGS) -fsanitize=fuzzer $(FUZZ_LIBRARIES_$*) $(SUBJECT_LIBRARIES)

# --- Running ---

.PHONY: test-fuzz fuzz fuzz-coverage
test-fuzz:
	@$(MAKE) $(PARALLEL) --keep-going $(addprefix fuzz-briefly/,$(FUZZ))

fuzz:
	@$(MAKE) $(PARALLEL) --keep-going $(addprefix fuzz-at-length/,$(FUZZ))

fuzz-briefly/%: $(FUZZ_BUILD)/%
	@LLVM_PROFILE_FILE=$(abspath $<).profraw tests/fuzz/run.sh $< $(FUZZ_OPTIONS_$*) \
		-seed=1 -runs=$(or $(FUZZ_RUNS_$*),$(FUZZ_DEFAULT_RUNS))

fuzz-at-length/%: $(FUZZ_BUILD)/%
	@mkdir -p $<.corpus
	@tests/fuzz/run.sh $< $(FUZZ_OPTIONS_$*) -max_total_time=$(FUZZ_SECONDS) $(abspath $<).corpus

fuzz-coverage: test-fuzz
	@llvm-profdata merge -o $(FUZZ_BUILD)/merged.profdata $(FUZZ:%=$(FUZZ_BUILD)/%.profraw)
	@tests/fuzz/coverage.sh $(FUZZ_BUILD)/merged.profdata $(FUZZ_COVERAGE_FLOOR) virtio \
		$(call objects,fuzz,$(VIRTIO_SOURCES))
	@tests/fuzz/coverage.sh $(FUZZ_BUILD)/merged.profdata $(FUZZ_COVERAGE_FLOOR) vmm/proto \
		$(call objects,fuzz,$(PROTO_SOURCES))
