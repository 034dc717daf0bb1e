# mayfly-image, which is `mayfly image`, and the images that the demo and the tests need.

IMAGE_TOOL := $(LIBEXEC)/mayfly-image
IMAGE_SOURCES := $(wildcard tools/image/*.c)
IMAGE_LIBRARIES := -larchive -ljansson -lnettle -lz
# What tests/fuzz/fuzz_image_*.c link, with IMAGE_LIBRARIES. None of it needs libmayfly.
IMAGE_FUZZ_SOURCES := $(filter-out %/main.c %/store.c,$(IMAGE_SOURCES))
FLAGS_tools/image := -Ivmm/include

PACKAGES += libarchive-dev libjansson-dev nettle-dev zlib1g-dev erofs-utils fakeroot attr \
	skopeo mmdebstrap debian-archive-keyring uidmap fakechroot
TEST_PACKAGES += docker-registry zstd
PRODUCTS += $(IMAGE_TOOL)
TEST_PRODUCTS += test-images

$(IMAGE_TOOL): $(call objects,host,$(IMAGE_SOURCES)) $(LIBRARY)
	$(LINK) $(IMAGE_LIBRARIES)

.PHONY: default-image test-images
default-image: $(IMAGE_TOOL)
	@$(IMAGE_TOOL) build --if-missing default

# The tests' images outlive `make clean` and are shared between checkouts, as they take minutes.
TEST_DATA_DIR := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mayfly-build/test-data
DEV_PACKAGES := gcc,libc6-dev,make,nodejs,python3-numpy,python3-pip,python3-venv

test-images: $(IMAGE_TOOL)
	@tools/image/cached-image.sh $(IMAGE_TOOL) $(TEST_DATA_DIR) default
	@tools/image/cached-image.sh $(IMAGE_TOOL) $(TEST_DATA_DIR) dev --packages $(DEV_PACKAGES)
