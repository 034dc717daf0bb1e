/* Turns an image into a place where programs feel at home. */
#include "furnish.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text_file.h"

int furnish_standard_streams(const char *null_device)
{
    int null = open(null_device, O_RDWR);
    if (null < 0 || dup2(null, 0) < 0 || dup2(null, 1) < 0 || dup2(null, 2) < 0)
        return -1;
    return null > STDERR_FILENO ? close(null) : 0;
}

/* The image's own copies would describe the machine that built it. */
int furnish_root(void)
{
    static const char *const files[][2] = {
        {"/etc/hostname", "mayfly\n"},
        {"/etc/hosts", "127.0.0.1 localhost mayfly\n::1 localhost ip6-localhost ip6-loopback\n"},
        {"/etc/resolv.conf", "nameserver 127.0.0.1\n"},
    };
    mkdir("/etc", 0755);
    mkdir("/tmp", 01777);
    for (size_t i = 0; i < sizeof(files) / sizeof(files[0]); i++) {
        unlink(files[i][0]);
        if (text_write(AT_FDCWD, files[i][0], files[i][1]) < 0)
            return -1;
    }
    return 0;
}
