# How C is compiled. There are three flavours of object:
#
#   host       glibc and position-independent: the library and the tools
#   musl       for static programs: the monitor and init
#   sanitized  ASan and UBSan: the unit tests

CC := $(CROSS_COMPILE)gcc
LD := $(CROSS_COMPILE)ld
AR := $(CROSS_COMPILE)ar
OBJCOPY := $(CROSS_COMPILE)objcopy
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wimplicit-fallthrough
IN_SYSROOT := $(addprefix --sysroot=,$(SYSROOT))
LANGUAGE := -std=c11 -D_GNU_SOURCE -DMAYFLY_VERSION='"$(VERSION)"' $(IN_SYSROOT)
HARDENING := -fstack-protector-strong -fstack-clash-protection -ftrivial-auto-var-init=zero
HARDENED_LINK := -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

# A folder sees only the headers that its FLAGS_<folder> names, which keeps dependencies one-way.
folder_flags = $(FLAGS_$(patsubst %/,%,$(dir $(1))))

# $(call objects,FLAVOUR,SOURCES)
objects = $(patsubst %.c,$(BUILD)/obj/$(1)/%.o,$(2))

COMPILE = @mkdir -p $(@D) && echo "  CC    $<" && \
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) $(call folder_flags,$<) -MMD -MP -c $< -o $@

# Recipes that link $^. Libraries follow: `$(LINK) -ljansson`.
LINK = @mkdir -p $(@D) && echo "  LINK  $@" && \
	$(CC) $(IN_SYSROOT) $(HARDENED_LINK) $(LDFLAGS) -o $@ $(filter %.o %.a,$^)
LINK_SANITIZED = $(LINK) $(SANITIZERS)

MUSL_LIB := $(SYSROOT)/usr/lib/$(ARCH)-linux-musl
MUSL_HEADERS := $(BUILD)/musl-headers
LINK_MUSL = @mkdir -p $(@D) && echo "  LINK  $@" && \
	$(CC) -static-pie -nostdlib $(HARDENED_LINK) -o $@ $(MUSL_LIB)/rcrt1.o $(MUSL_LIB)/crti.o \
	$(filter %.o %.a,$^) -Wl,--start-group $(MUSL_LIB)/libc.a -lgcc -Wl,--end-group $(MUSL_LIB)/crtn.o

$(BUILD)/obj/host/%.o: %.c | sysroot
	$(COMPILE) $(HARDENING) -D_FORTIFY_SOURCE=2 -fPIC -fvisibility=hidden -ffunction-sections

$(BUILD)/obj/sanitized/%.o: %.c
	$(COMPILE) $(SANITIZERS)

$(BUILD)/obj/musl/%.o: %.c | $(MUSL_HEADERS)
	$(COMPILE) $(HARDENING) -fPIE -ffunction-sections -fdata-sections -nostdinc \
		-isystem $(SYSROOT)/usr/include/$(ARCH)-linux-musl -isystem $(MUSL_HEADERS) \
		-isystem $(shell $(CC) -print-file-name=include)

# The kernel's and libfdt's headers, without the glibc headers that they are installed among.
$(MUSL_HEADERS): | sysroot
	@mkdir -p $@
	@ln -sf $(addprefix $(SYSROOT)/usr/include/,linux video asm-generic $(ARCH)-linux-gnu/asm \
		fdt.h libfdt.h libfdt_env.h) $@

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
