# mayfly-mcp, which is `mayfly mcp`.

MCP := $(LIBEXEC)/mayfly-mcp
FLAGS_tools/mcp := -Ivmm/include -Itools/common

PRODUCTS += $(MCP)

$(MCP): $(call objects,host,$(wildcard tools/mcp/*.c) $(COMMON_SOURCES)) $(LIBRARY)
	$(LINK) -ljansson -lnettle
