# Programs that the end-to-end tests put in a guest.

TEST_PRODUCTS += $(BUILD)/tests/saboteur-initramfs

$(BUILD)/tests/saboteur/init: $(call objects,musl,tests/programs/saboteur.c)
	$(LINK_MUSL)

$(BUILD)/tests/saboteur-initramfs: $(BUILD)/tests/saboteur/init $(INIT)
	@cp $(INIT) $(<D)/real-init
	@(cd $(<D) && ls | cpio --quiet -o -H newc -R 0:0) >$@
