/* Lays an image out as a tree of files, with the owners that they have inside a sandbox. */
#ifndef MAYFLY_OCI_UNPACK_H
#define MAYFLY_OCI_UNPACK_H

/* Makes `path`, in a directory that nobody else can enter. Devices and sockets are left out. */
int unpack(int image, const char *path);

#endif
