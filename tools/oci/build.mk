# mayfly-oci: the monitor of the gVisor and container tiers.

OCI := $(LIBEXEC)/mayfly-oci
OCI_SHIM := $(LIBEXEC)/automount.so
FLAGS_tools/oci := $(LIBRARY_INSIDES) -Ivmm/include -Ivmm/proto

PACKAGES += libjansson-dev libseccomp-dev
TEST_PACKAGES += runc crun runsc
PRODUCTS += $(OCI) $(OCI_SHIM) $(LIBEXEC)/container.bpf $(LIBEXEC)/gvisor.bpf

$(OCI): $(call objects,host,$(wildcard tools/oci/*.c) $(LIBRARY_SOURCES))
	$(LINK) -ljansson

# It takes what it needs from the libc of whichever program it is loaded into.
$(OCI_SHIM): $(call objects,host,tools/oci/shim/automount.c)
	$(LINK) -shared -nostdlib -s

$(BUILD)/compile-filter: $(call objects,host,tools/oci/filters/filters.c)
	$(LINK) -lseccomp

$(LIBEXEC)/%.bpf: $(BUILD)/compile-filter
	@mkdir -p $(@D)
	@$(RUN_BUILT) $< $* >$@
