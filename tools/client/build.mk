# mayfly-client, which is `mayfly create`, `exec`, `cp`, `fork`, `snapshot`, `ls` and `rm`.

CLIENT := $(LIBEXEC)/mayfly-client
FLAGS_tools/client := -Ivmm/include -Itools/common

PACKAGES += libcurl4-openssl-dev
PRODUCTS += $(CLIENT)

$(CLIENT): $(call objects,host,$(wildcard tools/client/*.c tools/common/*.c)) $(LIBRARY)
	$(LINK) -lcurl -ljansson -lnettle
