/* The cache of unpacked images. */
#ifndef MAYFLY_OCI_TREES_H
#define MAYFLY_OCI_TREES_H

/*
 * Changes directory to the image's tree, which has `root` and `config`, unpacking it first if need
 * be. Nothing removes that tree until this process has ended.
 */
int trees_enter(const char *cache, int image);

#endif
