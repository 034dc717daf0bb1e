# The messages that the library, the monitor and init exchange. Each links the part it needs.

PROTO_SOURCES := $(wildcard vmm/proto/*.c)
