# `make install`, `make uninstall` and `make deb`.

PREFIX ?= /usr/local
DEB := $(BUILD)/mayfly_$(VERSION)_$(DEBIAN_ARCH).deb
DEB_PACKAGES := dpkg-dev

TEST_PACKAGES += $(DEB_PACKAGES) git man-db

# The static library stays behind: it would look for the monitor where it was built.
INSTALLED = $(filter-out $(LIBRARY),$(PRODUCTS)) $(BUILD)/lib/$(SONAME)
DELIVER = tools/install/deliver.sh $(1) $(2) $(BUILD) $(patsubst $(BUILD)/%,%,$(INSTALLED))

.PHONY: install uninstall deb
install: all
	@$(call DELIVER,install,"$(DESTDIR)$(PREFIX)")
	@[ -n "$(DESTDIR)" ] || [ ! -w /etc/ld.so.conf ] || ! grep -qsxF "$(PREFIX)/lib" /etc/ld.so.conf.d/* || \
		/sbin/ldconfig

uninstall:
	@$(call DELIVER,remove,"$(DESTDIR)$(PREFIX)")

deb:
	@$(INSTALL_PACKAGES) $(PACKAGES) $(DEB_PACKAGES)
	@$(MAKE) $(PARALLEL) all
	@rm -rf $(BUILD)/deb
	@$(call DELIVER,install,$(BUILD)/deb/usr)
	@tools/install/pack-deb.sh $(BUILD)/deb $(VERSION) $(DEBIAN_ARCH) $(DEB)
