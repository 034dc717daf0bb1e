/* An init that never says that it is ready, so that its guest's boot lasts as long as it is let. */
#include <unistd.h>

int main(void)
{
    for (;;)
        pause();
}
