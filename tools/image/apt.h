/* Where this machine gets Debian from, and how it connects. */
#ifndef MAYFLY_IMAGE_APT_H
#define MAYFLY_IMAGE_APT_H

#include <stdbool.h>
#include <stdio.h>

#define SOURCE_LIMIT 32

struct apt_source {
    char uri[256];
    char suite[64];
    char component[64];
};

struct apt_sources {
    char release[32]; /* such as "bookworm" */
    struct apt_source list[SOURCE_LIMIT];
    size_t count;
};

/* Finds the machine's sources of Debian itself, or failing that, the public ones. */
void apt_find_sources(int workspace, struct apt_sources *sources);

/* True if the URI holds a user's name or password, which must not be shown or reach a guest. */
bool apt_has_login(const char *uri);

/* Writes a sources.list that works in a guest. */
void apt_write_guest_sources(const struct apt_sources *sources, FILE *file);

/* These write the machine's settings that the build needs, or a guest, in apt.conf's syntax. */
void apt_write_build_settings(int workspace, FILE *file);
void apt_write_guest_settings(int workspace, FILE *file);

#endif
