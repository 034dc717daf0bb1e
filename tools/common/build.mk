# What the command line and the server share: values as people type them, and results as JSON.

COMMON_SOURCES := $(wildcard tools/common/*.c)
FLAGS_tools/common := -Ivmm/include

PACKAGES += libjansson-dev nettle-dev
