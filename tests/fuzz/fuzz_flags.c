/* Any command line. The parser must stop within it, at the command or with a complaint. */
#include <stdio.h>

#include "../unit/sample_flags.h"
#include "input.h"
#include "tools/common/say.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const starts[] = {"",     "-",         "--",     "-it",       "-e",
                                         "-m=1", "--timeout", "--tty=", "--cpus=2.", "--user="};
    input_begin(data, size);
    size_t count = take_below(8);
    char **words = calloc(count + 1, sizeof(*words)), **rest = words;
    for (size_t i = 0; i < count; i++) {
        const char *start = TAKE_ONE_OF(starts);
        assert(asprintf(&words[i], "%s%s", start, take_below(2) ? take_text() : "") >= 0);
    }

    int status = parse_sample_flags(&rest);
    assert(rest >= words && rest <= words + count && settings.env.count <= count);
    if (status == EXIT_MAYFLY_FAILED)
        assert(strchr(last_said(), '-') && !strpbrk(last_said(), "\n\33"));
    else if (status == -1 && *rest && (*rest)[0] == '-' && (*rest)[1])
        assert(rest > words && strcmp(rest[-1], "--") == 0);
    else
        assert(status == -1 || status == 0);

    for (size_t i = 0; i < count; i++)
        free(words[i]);
    free(words);
    return 0;
}
