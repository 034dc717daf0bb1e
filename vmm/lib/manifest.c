/* The manifest's bytes. Saved snapshots have them, so version 1 must be read for ever. */
#include "manifest.h"

#include <stdio.h>
#include <string.h>

#include "big_files.h"

#define MAGIC   "mayfly snapshot"
#define VERSION 1

void manifest_encode(const struct manifest *manifest, struct byte_queue *out)
{
    wire_put_string(out, MAGIC);
    wire_put_u32(out, VERSION);
    wire_put_u32(out, manifest->shape.accel);
    wire_put_u32(out, manifest->shape.cpus);
    wire_put_u64(out, manifest->shape.memory_bytes);
    wire_put_u64(out, manifest->shape.disk_bytes);
    wire_put_u64(out, manifest->epoch);
    wire_put_u64(out, manifest->inputs);
    wire_put_string(out, manifest->processor);
    for (int part = 0; part < PART_COUNT; part++) {
        wire_put_u64(out, manifest->parts[part].size);
        wire_put_u64(out, manifest->parts[part].stamp);
        wire_put_u64(out, manifest->parts[part].checksum);
    }
    wire_put_u64(out, checksum_of(queue_front(out), out->size));
}

int manifest_decode(const uint8_t *data, size_t size, struct manifest *manifest)
{
    struct wire_reader reader = {data, size, false};
    const char *magic = wire_get_string(&reader);
    uint32_t version = wire_get_u32(&reader);
    bool ours = strcmp(magic, MAGIC) == 0 && version > 0;
    if (ours && version > VERSION)
        return fail(ENOTSUP, "its format is version %u, which is newer than this mayfly", version);

    manifest->shape.accel = wire_get_u32(&reader);
    manifest->shape.cpus = wire_get_u32(&reader);
    manifest->shape.memory_bytes = wire_get_u64(&reader);
    manifest->shape.disk_bytes = wire_get_u64(&reader);
    manifest->epoch = wire_get_u64(&reader);
    manifest->inputs = wire_get_u64(&reader);
    snprintf(manifest->processor, sizeof(manifest->processor), "%s", wire_get_string(&reader));
    for (int part = 0; part < PART_COUNT; part++) {
        manifest->parts[part].size = wire_get_u64(&reader);
        manifest->parts[part].stamp = wire_get_u64(&reader);
        manifest->parts[part].checksum = wire_get_u64(&reader);
    }
    uint64_t checksum = checksum_of(data, size - reader.size);
    if (!ours || wire_get_u64(&reader) != checksum || reader.failed || reader.size > 0)
        return fail(EBADMSG, "its manifest is damaged");
    return 0;
}
