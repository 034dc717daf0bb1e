# The guest's PID 1, and the initramfs that holds it and nothing else.

INIT := $(BUILD)/guest/init
INIT_SOURCES := $(wildcard guest-init/*.c) $(PROTO_SOURCES) $(RULES_SOURCES)
FLAGS_guest-init := -Ivmm/proto -Ivmm/rules -I$(GENERATED)

PACKAGES += cpio
PRODUCTS += $(LIBEXEC)/initramfs $(LIBEXEC)/init
GENERATED_HEADERS += $(GENERATED)/python_session.h

$(INIT): $(call objects,musl,$(INIT_SOURCES))
	$(LINK_MUSL) -s

# $(PACK_INITRAMFS) makes $@ from $<, which is called init.
PACK_INITRAMFS = @mkdir -p $(@D) && echo "  CPIO  $@" && \
	(cd $(<D) && echo init | cpio --quiet -o -H newc -R 0:0) >$@

$(LIBEXEC)/initramfs: $(INIT)
	$(PACK_INITRAMFS)

# The tiers that have no kernel of their own start it as it is.
$(LIBEXEC)/init: $(INIT)
	@install -D $< $@

$(GENERATED)/python_session.h: guest-init/python_session.py
	@mkdir -p $(@D)
	@od -An -v -td1 $< | sed 's/[0-9]\+/&,/g' >$@

$(call objects,musl,guest-init/interpreters.c): $(GENERATED)/python_session.h
