# Programs that the end-to-end tests put in a guest.

TEST_PRODUCTS += $(BUILD)/tests/mute-initramfs $(BUILD)/tests/saboteur-initramfs

$(BUILD)/tests/mute/init: $(call objects,musl,tests/programs/mute.c)
	$(LINK_MUSL)

$(BUILD)/tests/mute-initramfs: $(BUILD)/tests/mute/init
	@(cd $(<D) && echo init | cpio --quiet -o -H newc -R 0:0) >$@

$(BUILD)/tests/saboteur/init: $(call objects,musl,tests/programs/saboteur.c)
	$(LINK_MUSL)

$(BUILD)/tests/saboteur-initramfs: $(BUILD)/tests/saboteur/init $(INIT)
	@cp $(INIT) $(<D)/real-init
	@(cd $(<D) && ls | cpio --quiet -o -H newc -R 0:0) >$@
