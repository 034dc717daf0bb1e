/*
 * What mayfly-oci and init say to each other, over the SOCK_SEQPACKET socket that is init's stdin.
 *
 *   -> struct oci_terms, with the container's cgroup directories
 *   <- struct outcome, once init is ready or has failed
 *   -> a port's number (uint32_t), with a stream to it; any number of these
 *
 * The two are always from one build, so there is no version.
 */
#ifndef MAYFLY_PROTO_OCI_H
#define MAYFLY_PROTO_OCI_H

#include <stdint.h>

/* Where init finds what is not the image's. It removes them before anything else runs. */
#define OCI_PARTS  "/.mayfly"
#define OCI_INIT   OCI_PARTS "/init"
#define OCI_CONFIG OCI_PARTS "/config"
#define OCI_FILTER OCI_PARTS "/filter"
#define OCI_SHIM   OCI_PARTS "/automount.so"

/* Where payloads can read the files that init passes to sessions, as they can in a microVM. */
#define SPOOL_PATH "/dev/.mayfly"

/* Version 2 of cgroups has one directory, and version 1 these. gVisor has the first two itself. */
enum hierarchy {
    HIERARCHY_PIDS,
    HIERARCHY_CPU_TIME,
    HIERARCHY_MEMORY,
    HIERARCHY_CPU_SHARE,
    HIERARCHY_COUNT
};

struct oci_terms {
    uint64_t memory_bytes;
    uint32_t under_gvisor;
    uint32_t files_in_memory;
};

#endif
