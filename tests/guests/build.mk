# Tiny guests that run with no kernel. Each C file here is one, linked with what is in driver/.

ifeq ($(ARCH),x86_64)

GUESTS := $(patsubst %.c,$(BUILD)/%.elf,$(wildcard tests/guests/*.c))
GUEST_DRIVER := $(call objects,bare,$(wildcard tests/guests/driver/*.c)) \
	$(BUILD)/obj/bare/tests/guests/driver/entry.o
FLAGS_tests/guests := -Itests/guests/driver -ffreestanding
FLAGS_tests/guests/driver := $(FLAGS_tests/guests)
USURPER := $(BUILD)/tests/guests/usurper
FLAGS_tests/guests/usurper := -Ivmm/proto

TEST_PRODUCTS += $(GUESTS) $(USURPER)

.PHONY: guests
guests: $(GUESTS) $(USURPER)

$(USURPER): $(call objects,musl,tests/guests/usurper/usurper.c)
	$(LINK_MUSL)

# Only the instructions that KVM can emulate, since some hosts run a guest's ring 0 that way.
$(BUILD)/obj/bare/%.o: %.c
	$(COMPILE) -fno-pie -fno-stack-protector -fcf-protection=none -mgeneral-regs-only \
		-mno-red-zone -fno-tree-loop-distribute-patterns

$(BUILD)/obj/bare/%.o: %.S
	$(COMPILE)

$(BUILD)/tests/guests/%.elf: $(BUILD)/obj/bare/tests/guests/%.o $(GUEST_DRIVER)
	@mkdir -p $(@D) && echo "  LINK  $@"
	@$(LD) -static -z noexecstack -Ttext-segment=0x100000 -o $@ $^

endif
