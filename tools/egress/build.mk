# mayfly-egress: the one process that connects to anything on a sandbox's behalf.

EGRESS := $(LIBEXEC)/mayfly-egress
EGRESS_SOURCES := $(wildcard tools/egress/*.c) $(RULES_SOURCES) \
	$(addprefix vmm/proto/,channel.c packet.c relay.c tunnels.c wire.c)
FLAGS_tools/egress := -Ivmm/proto -Ivmm/rules

PACKAGES += libc-ares-dev libseccomp-dev
TEST_PACKAGES += iproute2 git openssl
PRODUCTS += $(EGRESS)

$(EGRESS): $(call objects,host,$(EGRESS_SOURCES))
	$(LINK) -lcares -lseccomp
