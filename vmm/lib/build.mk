# libmayfly, shared and static. Both export only what mayfly.h declares.

SONAME := libmayfly.so.0
LIBRARY := $(BUILD)/lib/libmayfly.a
LIBRARY_SOURCES := $(wildcard vmm/lib/*.c vmm/lib/$(ARCH)/*.c) $(PROTO_SOURCES) $(RULES_SOURCES)
LIBRARY_INSIDES := -Ivmm/lib -Ivmm/lib/$(ARCH)
FLAGS_vmm/lib := $(LIBRARY_INSIDES) -Ivmm/include -Ivmm/proto -Ivmm/rules -I$(GENERATED) \
	-DMAYFLY_LIBEXEC='"$(abspath $(LIBEXEC))"'
FLAGS_vmm/lib/$(ARCH) := $(FLAGS_vmm/lib)

PACKAGES += libxxhash-dev e2fsprogs
PRODUCTS += $(LIBRARY) $(BUILD)/lib/libmayfly.so $(BUILD)/lib/pkgconfig/mayfly.pc \
	$(BUILD)/include/mayfly.h

# An archive ignores visibility, so the objects are first joined and their hidden names made local.
$(LIBRARY): $(call objects,host,$(LIBRARY_SOURCES))
	@mkdir -p $(@D) && echo "  AR    $@"
	@$(LD) -r -o $(BUILD)/obj/mayfly.o $^
	@$(OBJCOPY) --localize-hidden $(BUILD)/obj/mayfly.o
	@rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/mayfly.o

# nodelete: a thread that reaps a monitor may outlive dlclose().
$(BUILD)/lib/$(SONAME): $(call objects,host,$(LIBRARY_SOURCES))
	$(LINK) -shared -Wl,-soname,$(SONAME),-z,defs,-z,nodelete

$(BUILD)/lib/libmayfly.so: $(BUILD)/lib/$(SONAME)
	@ln -sf $(SONAME) $@

$(BUILD)/lib/pkgconfig/mayfly.pc: vmm/lib/mayfly.pc.in Makefile
	@mkdir -p $(@D)
	@sed 's/@VERSION@/$(VERSION)/' $< >$@

$(BUILD)/include/mayfly.h: vmm/include/mayfly.h
	@install -D -m 644 $< $@

$(call objects,host,vmm/lib/monitor.c) $(call objects,sanitized,vmm/lib/monitor.c): $(GENERATED)/names.h
