/* Small files, whole. Both return -1 with errno on failure. */
#ifndef MAYFLY_INIT_TEXT_FILE_H
#define MAYFLY_INIT_TEXT_FILE_H

#include <stdint.h>

int text_write(int directory, const char *name, const char *text);
int text_write_number(int directory, const char *name, uint64_t number);

/* The number that follows `label` in a file of the kernel's, or 0. The label may be "". */
uint64_t text_number(int directory, const char *name, const char *label);

#endif
