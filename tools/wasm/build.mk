# mayfly-wasm: the WebAssembly tier's monitor. Wasmtime is loaded at run time, so is not needed here.

WASM := $(LIBEXEC)/mayfly-wasm
WASM_SOURCES := $(wildcard tools/wasm/*.c) $(PROTO_SOURCES) \
	$(addprefix guest-init/,file_operations.c loop.c streams.c)
FLAGS_tools/wasm := -Ivmm/proto -Iguest-init

PACKAGES += libseccomp-dev
PRODUCTS += $(WASM)

$(WASM): $(call objects,host,$(WASM_SOURCES))
	$(LINK) -lseccomp
