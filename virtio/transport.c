/* The registers through which a guest finds, configures and kicks a virtio device. */
#include "transport.h"

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <string.h>

#define MAGIC     0x74726976 /* "virt" */
#define VENDOR    0x6c66796d /* "myfl" */
#define VERSION_1 (UINT64_C(1) << VIRTIO_F_VERSION_1)

_Static_assert(sizeof(struct virtio_state) == 152, "the snapshot format fixes this layout");

static uint64_t offered_features(const struct virtio_device *device)
{
    return device->features | VERSION_1;
}

static bool features_acceptable(const struct virtio_device *device)
{
    uint64_t accepted = device->registers.driver_features;
    return (accepted & VERSION_1) && !(accepted & ~offered_features(device));
}

static bool is_running(const struct virtio_device *device)
{
    uint32_t stopped = VIRTIO_CONFIG_S_NEEDS_RESET | VIRTIO_CONFIG_S_FAILED;
    uint32_t status = device->registers.status;
    return (status & VIRTIO_CONFIG_S_DRIVER_OK) && !(status & stopped);
}

static struct virtq *selected_queue(struct virtio_device *device)
{
    uint32_t index = device->registers.queue_select;
    return index < device->kind->queue_count ? &device->queues[index] : NULL;
}

static void stop(struct virtio_device *device)
{
    if (device->kind->stop)
        device->kind->stop(device);
}

void virtio_break(struct virtio_device *device)
{
    if (device->registers.status & VIRTIO_CONFIG_S_NEEDS_RESET)
        return;
    device->registers.status |= VIRTIO_CONFIG_S_NEEDS_RESET;
    device->registers.interrupt_status |= VIRTIO_MMIO_INT_CONFIG;
    device->interrupt_due = true;
    stop(device);
}

static void reset(struct virtio_device *device)
{
    memset(&device->registers, 0, sizeof(device->registers));
    memset(device->queues, 0, sizeof(device->queues));
    stop(device);
}

/* Status bits are only ever added (3.1.1), and each stage needs the one before. */
static void write_status(struct virtio_device *device, uint32_t value)
{
    if (value == 0) {
        reset(device);
        return;
    }
    uint32_t status = device->registers.status;
    status |=
        value & (VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER | VIRTIO_CONFIG_S_FAILED);
    if ((status & VIRTIO_CONFIG_S_DRIVER) && features_acceptable(device))
        status |= value & VIRTIO_CONFIG_S_FEATURES_OK;
    if (status & VIRTIO_CONFIG_S_FEATURES_OK)
        status |= value & VIRTIO_CONFIG_S_DRIVER_OK;
    device->registers.status = status;

    /* A driver may fill a queue before it says that it is ready. */
    if (is_running(device))
        device->kind->notify(device);
}

static uint32_t get_half(uint64_t whole, uint32_t half)
{
    return half < 2 ? (uint32_t)(whole >> 32 * half) : 0;
}

static void set_half(uint64_t *whole, uint32_t half, uint32_t value)
{
    if (half < 2)
        *whole = (*whole & ~(UINT64_C(0xffffffff) << 32 * half)) | (uint64_t)value << 32 * half;
}

/* A queue is checked once, when it becomes ready, and so is frozen from then until a reset. */
static void write_queue_register(struct virtio_device *device, uint64_t offset, uint32_t value)
{
    struct virtq *queue = selected_queue(device);
    if (!queue || queue->state.ready || !(device->registers.status & VIRTIO_CONFIG_S_FEATURES_OK))
        return;

    uint32_t half = offset / 4 % 2;
    switch (offset) {
    case VIRTIO_MMIO_QUEUE_NUM:
        queue->state.size = value;
        break;
    case VIRTIO_MMIO_QUEUE_DESC_LOW:
    case VIRTIO_MMIO_QUEUE_DESC_HIGH:
        set_half(&queue->state.descriptors_address, half, value);
        break;
    case VIRTIO_MMIO_QUEUE_AVAIL_LOW:
    case VIRTIO_MMIO_QUEUE_AVAIL_HIGH:
        set_half(&queue->state.available_address, half, value);
        break;
    case VIRTIO_MMIO_QUEUE_USED_LOW:
    case VIRTIO_MMIO_QUEUE_USED_HIGH:
        set_half(&queue->state.used_address, half, value);
        break;
    case VIRTIO_MMIO_QUEUE_READY:
        if (value == 1 && virtq_activate(queue, device->memory))
            queue->state.ready = 1;
        else if (value != 0)
            virtio_break(device);
        break;
    }
}

static void write_register(struct virtio_device *device, uint64_t offset, uint32_t value)
{
    struct virtio_registers *registers = &device->registers;
    switch (offset) {
    case VIRTIO_MMIO_DEVICE_FEATURES_SEL:
        registers->device_features_select = value;
        break;
    case VIRTIO_MMIO_DRIVER_FEATURES_SEL:
        registers->driver_features_select = value;
        break;
    case VIRTIO_MMIO_DRIVER_FEATURES:
        if (!(registers->status & VIRTIO_CONFIG_S_FEATURES_OK))
            set_half(&registers->driver_features, registers->driver_features_select, value);
        break;
    case VIRTIO_MMIO_QUEUE_SEL:
        registers->queue_select = value;
        break;
    case VIRTIO_MMIO_QUEUE_NOTIFY:
        /* The value names a queue. Devices look at all of theirs, so it indexes nothing. */
        if (is_running(device))
            device->kind->notify(device);
        break;
    case VIRTIO_MMIO_INTERRUPT_ACK:
        registers->interrupt_status &= ~value;
        break;
    case VIRTIO_MMIO_STATUS:
        write_status(device, value);
        break;
    default:
        write_queue_register(device, offset, value);
    }
}

static uint32_t read_register(struct virtio_device *device, uint64_t offset)
{
    const struct virtq *queue = selected_queue(device);
    switch (offset) {
    case VIRTIO_MMIO_MAGIC_VALUE:
        return MAGIC;
    case VIRTIO_MMIO_VERSION:
        return 2;
    case VIRTIO_MMIO_DEVICE_ID:
        return device->kind->id;
    case VIRTIO_MMIO_VENDOR_ID:
        return VENDOR;
    case VIRTIO_MMIO_DEVICE_FEATURES:
        return get_half(offered_features(device), device->registers.device_features_select);
    case VIRTIO_MMIO_QUEUE_NUM_MAX:
        return queue ? VIRTQ_MAX_SIZE : 0;
    case VIRTIO_MMIO_QUEUE_READY:
        return queue ? queue->state.ready : 0;
    case VIRTIO_MMIO_INTERRUPT_STATUS:
        return device->registers.interrupt_status;
    case VIRTIO_MMIO_STATUS:
        return device->registers.status;
    default:
        return 0;
    }
}

/* Registers take only 32-bit accesses (4.2.2.2). Anything else reads as zero. */
void virtio_read(struct virtio_device *device, uint64_t offset, void *data, size_t size)
{
    memset(data, 0, size);
    if (offset >= VIRTIO_MMIO_CONFIG) {
        uint64_t start = offset - VIRTIO_MMIO_CONFIG;
        if (start < VIRTIO_CONFIG_SIZE && size <= VIRTIO_CONFIG_SIZE - start)
            memcpy(data, device->config + start, size);
    } else if (size == sizeof(uint32_t)) {
        uint32_t value = read_register(device, offset);
        memcpy(data, &value, size);
    }
}

/* No device has a configuration field that the guest may write. */
void virtio_write(struct virtio_device *device, uint64_t offset, const void *data, size_t size)
{
    uint32_t value;
    if (size != sizeof(value))
        return;
    memcpy(&value, data, size);
    write_register(device, offset, value);
}

bool virtio_pop(struct virtio_device *device, unsigned queue, struct virtq_chain *chain)
{
    if (!is_running(device))
        return false;
    enum virtq_result result = virtq_pop(&device->queues[queue], chain);
    if (result == VIRTQ_MALFORMED)
        virtio_break(device);
    return result == VIRTQ_POPPED;
}

bool virtio_take_interrupt(struct virtio_device *device)
{
    bool due = device->interrupt_due;
    device->interrupt_due = false;
    for (unsigned i = 0; i < device->kind->queue_count; i++) {
        if (virtq_wants_interrupt(&device->queues[i])) {
            device->registers.interrupt_status |= VIRTIO_MMIO_INT_VRING;
            due = true;
        }
    }
    return due;
}

void virtio_save(const struct virtio_device *device, struct virtio_state *state)
{
    state->registers = device->registers;
    for (unsigned i = 0; i < VIRTIO_MAX_QUEUES; i++)
        state->queues[i] = device->queues[i].state;
}

/*
 * Nothing needs replaying. A kick is served before its vCPU can be paused, and an interrupt is in
 * KVM's state from the moment that it is sent.
 */
bool virtio_restore(struct virtio_device *device, const struct virtio_state *state)
{
    device->registers = state->registers;
    if ((state->registers.status & VIRTIO_CONFIG_S_FEATURES_OK) && !features_acceptable(device))
        return false;
    for (unsigned i = 0; i < device->kind->queue_count; i++) {
        struct virtq *queue = &device->queues[i];
        *queue = (struct virtq){.state = state->queues[i]};
        if (queue->state.ready && !virtq_activate(queue, device->memory))
            return false;
    }
    return true;
}
