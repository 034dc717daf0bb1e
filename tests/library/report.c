/* Prints who it is, where, and its environment. It is static, so it can be all that an image has.
 */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    char directory[PATH_MAX];
    printf("%u:%u\n%s\n", getuid(), getgid(), getcwd(directory, sizeof(directory)));
    for (char **setting = environ; *setting; setting++)
        puts(*setting);
    return 0;
}
