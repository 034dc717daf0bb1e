# `mayfly`. Its libraries are linked in, as loading them would be a good part of a short run.

CLI := $(BUILD)/bin/mayfly
FLAGS_tools/cli := -Ivmm/include -Itools/common -I$(GENERATED)

PRODUCTS += $(CLI) $(LIBEXEC)/witness

$(CLI): $(call objects,host,$(wildcard tools/cli/*.c tools/common/*.c)) $(LIBRARY)
	$(LINK) -l:libjansson.a -l:libnettle.a

# What the self-test copies into its guests.
$(LIBEXEC)/witness: $(call objects,musl,$(addprefix tools/cli/witness/,witness.c $(ARCH).c))
	$(LINK_MUSL) -s
