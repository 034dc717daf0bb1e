# `mayfly`. Its libraries are linked in, as loading them would be a good part of a short run.

CLI := $(BUILD)/bin/mayfly
FLAGS_tools/cli := -Ivmm/include -Itools/common -I$(GENERATED)

PRODUCTS += $(CLI)

$(CLI): $(call objects,host,$(wildcard tools/cli/*.c tools/common/*.c)) $(LIBRARY)
	$(LINK) -l:libjansson.a -l:libnettle.a
