/* Command-line flags in each of their spellings. */
#include "sample_flags.h"
#include "tools/common/say.h"
#include "unit.h"

#define GO_ON (-1)

static char **rest;

#define PARSE(...) (rest = (char *[]){__VA_ARGS__, NULL}, parse_sample_flags(&rest))

TEST(a_value_may_be_attached_or_follow)
{
    assert_int_equal(PARSE("-e", "A=1", "-eB=2", "-e=C=3", "--env", "--D", "--env=E=5", "--env="),
                     GO_ON);
    static const char *const expected[] = {"A=1", "B=2", "C=3", "--D", "E=5", ""};
    assert_int_equal(settings.env.count, COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_string_equal(settings.env.items[i], expected[i]);
    assert_null(settings.env.items[COUNT(expected)]);
}

TEST(letters_combine_and_the_last_value_wins)
{
    assert_int_equal(PARSE("-itu", "root", "--cpus=1", "--cpus=2", "-m1k", "--timeout=1m"), GO_ON);
    assert_true(settings.interactive && settings.terminal && settings.cpus == 2);
    assert_true(settings.memory == 1024 && settings.timeout == 60000);
    assert_string_equal(settings.user, "root");

    assert_int_equal(PARSE("-t", "--tty=False", "--interactive=TRUE"), GO_ON);
    assert_true(settings.interactive && !settings.terminal);
}

TEST(flags_end_at_the_command)
{
    assert_int_equal(PARSE("-i", "ls", "-t"), GO_ON);
    assert_true(strcmp(*rest, "ls") == 0 && !settings.terminal);
    assert_int_equal(PARSE("--", "--help"), GO_ON);
    assert_string_equal(*rest, "--help");
    assert_int_equal(PARSE("-"), GO_ON);
    assert_string_equal(*rest, "-");
}

TEST(help_ends_with_success)
{
    assert_int_equal(PARSE("--help", "--nonsense"), 0);
    assert_int_equal(PARSE("-i", "-h"), 0);
}

TEST(a_mistake_is_named_on_one_line)
{
    static char *const mistakes[][2] = {
        {"--mem=1G", "there is no flag --mem;"},
        {"--=", "there is no flag --;"},
        {"-ix", "there is no flag -x;"},
        {"-iu", "--user needs a value"},
        {"--tty=yes", "--tty must be true or false, not \"yes\""},
        {"--cpus=1\n\33[2J", "--cpus must be a whole number, not \"1??[2J\""},
    };
    for (size_t i = 0; i < COUNT(mistakes); i++) {
        assert_int_equal(PARSE(mistakes[i][0]), 125);
        assert_says(last_said(), mistakes[i][1]);
    }
}
