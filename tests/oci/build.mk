# The reader of images, which is all that mayfly-oci parses of anyone else's.

FLAGS_tests/oci := -iquote . -Ivirtio -Ivmm/proto -Ivmm/include -Itests/fuzz -Itests/unit
FUZZ_SOURCES_erofs := tools/oci/erofs.c

TEST_PRODUCTS += $(BUILD)/tests/oci/test_unpack
UNIT_TESTS += $(BUILD)/tests/oci/test_unpack

$(BUILD)/tests/oci/test_unpack: $(call objects,sanitized,tests/oci/test_unpack.c tests/unit/unit.c \
		tools/oci/erofs.c tools/oci/unpack.c) $(BUILD)/obj/sanitized/subjects.a
	$(LINK_SANITIZED) -Wl,--wrap=lchown -lcmocka
