# The emulated host: a Debian kernel, an initramfs, and the programs that start QEMU on them.

ifeq ($(ARCH),x86_64)

# Clones start twice as fast there from Linux 6.11 on, and Debian 12's usual kernel is older.
EMUHOST_SERIES := $(if $(filter 12.%,$(file </etc/debian_version)),-6.12)
EMUHOST_KERNEL_PACKAGE ?= linux-image$(EMUHOST_SERIES)-amd64
EMUHOST_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mayfly-build/emuhost
# The script's checksum is in the name because the script chooses the modules.
EMUHOST_KERNEL := $(EMUHOST_CACHE)/$(EMUHOST_KERNEL_PACKAGE)-$(firstword \
	$(shell cksum tools/emuhost/fetch-kernel.sh))
EMUHOST_STAGE := $(BUILD)/emuhost
EMUHOST_BOOT_FILES := $(LIBEXEC)/emuhost-vmlinux $(LIBEXEC)/emuhost-initramfs

EMUHOST_LINK_SOURCES := $(wildcard tools/emuhost/link/*.c)
EMUHOST_INNER_SOURCES := $(wildcard tools/emuhost/inner/*.c) $(EMUHOST_LINK_SOURCES)
EMUHOST_OUTER_SOURCES := $(filter-out %main.c,$(wildcard tools/emuhost/outer/*.c)) \
	$(EMUHOST_LINK_SOURCES)
FLAGS_tools/emuhost/inner := -Itools/emuhost/link
FLAGS_tools/emuhost/outer := -Itools/emuhost/link

PACKAGES += qemu-system-x86 bubblewrap cpio xz-utils zstd
PRODUCTS += $(EMUHOST_BOOT_FILES) $(LIBEXEC)/emuhost-qemu $(LIBEXEC)/mayfly-emuhost

$(LIBEXEC)/mayfly-emuhost: $(call objects,host,tools/emuhost/outer/main.c $(EMUHOST_OUTER_SOURCES)) \
		| $(EMUHOST_BOOT_FILES)
	$(LINK)

$(LIBEXEC)/emuhost-qemu: $(call objects,host,$(addprefix tools/emuhost/outer/, \
		qemu_main.c machine.c failure.c)) | $(EMUHOST_BOOT_FILES)
	$(LINK)

$(EMUHOST_STAGE)/init: $(call objects,musl,$(EMUHOST_INNER_SOURCES))
	$(LINK_MUSL)

# Holds the kernel's name, so that choosing another counts as changing an input.
$(EMUHOST_STAGE)/kernel-name: FORCE
	@mkdir -p $(@D)
	@echo '$(EMUHOST_KERNEL)' | cmp -s - $@ || echo '$(EMUHOST_KERNEL)' >$@

$(LIBEXEC)/emuhost-vmlinux: $(EMUHOST_STAGE)/kernel-name
	@mkdir -p $(@D)
	@tools/emuhost/fetch-kernel.sh $(EMUHOST_KERNEL_PACKAGE) $(EMUHOST_KERNEL)
	@rm -rf $(EMUHOST_STAGE)/modules && cp -r $(EMUHOST_KERNEL)/modules $(EMUHOST_STAGE)
	@cp $(EMUHOST_KERNEL)/vmlinux $@.new && mv $@.new $@

$(LIBEXEC)/emuhost-initramfs: $(EMUHOST_STAGE)/init $(LIBEXEC)/emuhost-vmlinux
	@echo "  CPIO  $@"
	@(cd $(EMUHOST_STAGE) && find init modules | cpio --quiet -o -H newc -R 0:0) >$@.new
	@mv $@.new $@

.PHONY: FORCE

endif
