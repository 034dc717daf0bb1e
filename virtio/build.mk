# The devices. They know nothing of KVM or of the monitor.

VIRTIO_SOURCES := $(wildcard virtio/*.c)
