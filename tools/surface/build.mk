# The tables that `mayfly surface` prints, derived from what goes into the monitor and the library.

SURFACE := $(GENERATED)/surface
SURFACE_HEADERS := $(patsubst %,$(SURFACE)/%.h,devices registers in_kernel core_files linked \
	library_files)
CORE_OBJECTS := $(call objects,musl,$(MONITOR_SOURCES))
FLAGS_tools/surface := $(FLAGS_vmm/monitor)

GENERATED_HEADERS += $(SURFACE_HEADERS)

DERIVE = @mkdir -p $(@D) && CC=$(CC) tools/surface/derive.sh $(basename $(@F)) $(1) >$@

$(SURFACE_HEADERS): tools/surface/derive.sh

$(SURFACE)/registers.h: vmm/monitor/serial.c virtio/transport.c
	$(call DERIVE,$(filter %.c,$^))

$(SURFACE)/in_kernel.h: $(MONITOR_SOURCES)
	$(call DERIVE,$(MONITOR_SOURCES))

$(SURFACE)/core_files.h: $(MONITOR)
	$(call DERIVE,$(CORE_OBJECTS))

$(SURFACE)/linked.h: $(MONITOR)
	$(call DERIVE,$(MONITOR) musl $(MUSL_LIB)/libc.a libfdt $(LIBFDT))

$(SURFACE)/library_files.h: $(call objects,host,$(LIBRARY_SOURCES))
	$(call DERIVE,$(filter %.o,$^))

$(SURFACE)/devices.h: $(BUILD)/list-devices
	@mkdir -p $(@D)
	@$(RUN_BUILT) $< >$@

# The monitor's own objects without its entry point, for programs that question them.
CORE_PARTS := $(filter-out %/main.o,$(CORE_OBJECTS))
LINK_WITH_CORE = $(LINK_MUSL) $(LIBFDT) $(MUSL_LIB)/libc.a

$(BUILD)/list-devices: $(call objects,musl,tools/surface/list_devices.c) $(CORE_PARTS)
	$(LINK_WITH_CORE)

$(call objects,host,tools/cli/surface.c): $(SURFACE_HEADERS) $(GENERATED)/rules.h
