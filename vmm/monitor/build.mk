# mayfly-vmm. What is linked into it is the trusted core.

MONITOR := $(LIBEXEC)/mayfly-vmm
MONITOR_SOURCES := $(wildcard vmm/monitor/*.c vmm/monitor/$(ARCH)/*.c) $(VIRTIO_SOURCES) \
	vmm/proto/control.c
LIBFDT := $(SYSROOT)/usr/lib/$(ARCH)-linux-gnu/libfdt.a
GENERATED := $(BUILD)/generated
POLICY_HEADERS := $(addprefix $(GENERATED)/,filters.h rules.h names.h)

FLAGS_vmm/monitor := -Ivmm/monitor -Ivmm/monitor/$(ARCH) -Ivirtio -Ivmm/proto -I$(GENERATED)
FLAGS_vmm/monitor/x86_64 := $(FLAGS_vmm/monitor)
FLAGS_vmm/monitor/aarch64 := $(FLAGS_vmm/monitor)

PACKAGES += libfdt-dev libseccomp-dev
PRODUCTS += $(MONITOR)
GENERATED_HEADERS += $(POLICY_HEADERS)

$(MONITOR): $(call objects,musl,$(MONITOR_SOURCES))
	$(LINK_MUSL) $(LIBFDT) $(MUSL_LIB)/libc.a

$(BUILD)/compile-policy: $(call objects,host,$(wildcard vmm/monitor/policy/*.c))
	$(LINK) -lseccomp

$(POLICY_HEADERS): $(GENERATED)/%.h: $(BUILD)/compile-policy
	@mkdir -p $(@D)
	@$(RUN_BUILT) $< $* >$@

$(call objects,musl,vmm/monitor/seccomp.c): $(GENERATED)/filters.h
