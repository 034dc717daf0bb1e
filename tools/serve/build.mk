# mayfly-serve, which is `mayfly serve`.

SERVE := $(LIBEXEC)/mayfly-serve
FLAGS_tools/serve := -Ivmm/include -Ivmm/rules -Itools/common

PACKAGES += libmicrohttpd-dev
PRODUCTS += $(SERVE)

$(SERVE): $(call objects,host,$(wildcard tools/serve/*.c) $(COMMON_SOURCES) $(RULES_SOURCES)) \
		$(LIBRARY)
	$(LINK) -lmicrohttpd -ljansson -lnettle
