# Programs that test the monitor's confinement, and that check `mayfly surface`.

FLAGS_tests/confinement := $(FLAGS_vmm/monitor)
CONFINEMENT := $(BUILD)/tests/confinement

TEST_PRODUCTS += $(addprefix $(CONFINEMENT)/,probe registers without)

$(CONFINEMENT)/probe: $(call objects,musl,$(addprefix tests/confinement/,probe.c acts.c targets.c)) \
		$(CORE_PARTS)
	$(LINK_WITH_CORE)

$(CONFINEMENT)/registers: $(call objects,musl,tests/confinement/registers.c) $(CORE_PARTS)
	$(LINK_WITH_CORE)

$(CONFINEMENT)/without: $(call objects,host,tests/confinement/without.c)
	$(LINK) -lseccomp

ifeq ($(ARCH),x86_64)
TEST_PRODUCTS += $(CONFINEMENT)/census

$(CONFINEMENT)/census: tests/confinement/census.c
	@mkdir -p $(@D) && echo "  CC    $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) -O2 -ffreestanding -fno-pie -fno-stack-protector \
		-mgeneral-regs-only -fcf-protection=none -nostdlib -static -Wl,-e,take_census -o $@ $<
endif
