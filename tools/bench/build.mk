# `make bench`. BENCH takes bench.py's options, such as BENCH="--only jobs --crowd 100".

BENCH_PROGRAMS := $(BUILD)/bench/probe $(BUILD)/bench/floor $(BUILD)/bench/job
FLAGS_tools/bench/probe := -Ivmm/include $(LIBRARY_INSIDES) -Ivmm/proto -Ivmm/rules

WASI_PACKAGES := clang lld wasi-libc libclang-rt-dev-wasm32
TEST_PRODUCTS += $(BENCH_PROGRAMS)

# It links the library's insides, to drive a guest that is not Linux and to talk to other monitors'.
$(BUILD)/bench/probe: $(call objects,host,$(wildcard tools/bench/probe/*.c) $(LIBRARY_SOURCES))
	$(LINK)

$(BUILD)/bench/floor: $(call objects,musl,tools/bench/floor/floor.c)
	$(LINK_MUSL)

$(BUILD)/bench/job: $(call objects,musl,tools/bench/job/job.c)
	$(LINK_MUSL) -s

$(BUILD)/bench/job.wasm: tools/bench/job/job.c
	@mkdir -p $(@D)
	clang --target=wasm32-wasi -O2 -s -o $@ $<

.PHONY: bench
bench:
	@$(INSTALL_PACKAGES) $(PACKAGES) $(WASI_PACKAGES)
	@$(MAKE) $(PARALLEL) all test-images $(BENCH_PROGRAMS) $(BUILD)/bench/job.wasm
	MAYFLY_DATA_DIR=$(TEST_DATA_DIR) /usr/bin/python3 -B tools/bench/bench.py $(BENCH)
