# The reader of images, which is all that mayfly-oci parses of anyone else's.

FLAGS_tests/oci := -iquote . -Ivirtio -Ivmm/proto -Ivmm/include -Itests/fuzz
FUZZ_SOURCES_erofs := tools/oci/erofs.c
