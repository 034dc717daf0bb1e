/*
 * Asks this machine's apt for its Debian sources and its settings, so that an image can be built
 * wherever apt works. A machine without apt, or whose apt fails, just has none of either.
 */
#include "apt.h"

#include <string.h>
#include <sys/mman.h>

#include "process.h"
#include "util.h"

#define FALLBACK_RELEASE "bookworm"
#define PUBLIC_ARCHIVE   "http://deb.debian.org/debian"
#define PUBLIC_SECURITY  "http://deb.debian.org/debian-security"
#define LINE_LIMIT       4096

/* Gives what a command printed, or NULL. */
static FILE *ask(int workspace, const char *const *argv)
{
    int output = memfd_create(argv[0], MFD_CLOEXEC);
    struct tool tool = {.argv = argv, .directory = workspace, .output = output};
    FILE *answer = NULL;
    if (output >= 0 && tool_run(&tool) == 0 && lseek(output, 0, SEEK_SET) == 0)
        answer = fdopen(output, "r");
    if (!answer)
        close_fd(&output);
    return answer;
}

/* os-release(5) is written for a shell to read. */
static bool find_debian_release(int workspace, struct apt_sources *sources)
{
    static const char *const argv[] = {
        "sh", "-c", ". /etc/os-release && [ \"$ID\" = debian ] && echo \"$VERSION_CODENAME\"",
        NULL};
    CLEANUP(close_stream) FILE *answer = ask(workspace, argv);
    return answer && fscanf(answer, "%31s", sources->release) == 1;
}

static void add_source(struct apt_sources *sources, const struct apt_source *source)
{
    for (size_t i = 0; i < sources->count; i++)
        if (strcmp(sources->list[i].suite, source->suite) == 0 &&
            strcmp(sources->list[i].component, source->component) == 0)
            return;
    if (sources->count < SOURCE_LIMIT)
        sources->list[sources->count++] = *source;
}

static bool belongs_to_release(const char *suite, const char *release)
{
    const char *rest = after_prefix(suite, release);
    return rest && (!*rest || strcmp(rest, "-updates") == 0 || strcmp(rest, "-security") == 0);
}

static bool has_main_archive(const struct apt_sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        if (strcmp(sources->list[i].suite, sources->release) == 0 &&
            strcmp(sources->list[i].component, "main") == 0)
            return true;
    return false;
}

static bool looks_like_debian(const struct apt_source *source)
{
    return strcmp(source->component, "main") == 0 &&
           (has_suffix(source->uri, "/debian/") || has_suffix(source->uri, "/debian-security/"));
}

/* Other vendors use Debian's suite names too. Only a fetched index says whose a source is. */
static bool find_machine_sources(int workspace, bool fetched, struct apt_sources *sources)
{
    const char *argv[] = {"apt-get",
                          "indextargets",
                          "--format",
                          fetched ? "$(REPO_URI) $(CODENAME) $(COMPONENT) $(ORIGIN)"
                                  : "$(REPO_URI) $(RELEASE) $(COMPONENT) unknown",
                          "Created-By: Packages",
                          fetched ? NULL : "--no-release-info",
                          NULL};
    CLEANUP(close_stream) FILE *answer = ask(workspace, argv);
    sources->count = 0;
    for (char line[LINE_LIMIT]; answer && fgets(line, sizeof(line), answer);) {
        struct apt_source source;
        char origin[64];
        if (sscanf(line, "%255s %63s %63s %63[^\n]", source.uri, source.suite, source.component,
                   origin) == 4 &&
            belongs_to_release(source.suite, sources->release) &&
            (fetched ? strcmp(origin, "Debian") == 0 : looks_like_debian(&source)))
            add_source(sources, &source);
    }
    return has_main_archive(sources);
}

static const char *public_uri(const char *suite)
{
    return has_suffix(suite, "-security") ? PUBLIC_SECURITY : PUBLIC_ARCHIVE;
}

void apt_find_sources(int workspace, struct apt_sources *sources)
{
    if (!find_debian_release(workspace, sources))
        snprintf(sources->release, sizeof(sources->release), FALLBACK_RELEASE);
    if (find_machine_sources(workspace, true, sources) ||
        find_machine_sources(workspace, false, sources))
        return;

    static const char *const suffixes[] = {"", "-updates", "-security"};
    sources->count = 0;
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        struct apt_source source = {.component = "main"};
        snprintf(source.suite, sizeof(source.suite), "%s%s", sources->release, suffixes[i]);
        snprintf(source.uri, sizeof(source.uri), "%s", public_uri(source.suite));
        add_source(sources, &source);
    }
}

bool apt_has_login(const char *uri)
{
    return strchr(uri, '@');
}

/* A file, a list of mirrors, a login or a cache on loopback is there for this machine alone. */
static bool works_in_guest(const char *uri)
{
    const char *host = after_prefix(uri, "http://");
    host = host ? host : after_prefix(uri, "https://");
    return host && !apt_has_login(uri) && !after_prefix(host, "localhost") &&
           !after_prefix(host, "127.") && !after_prefix(host, "[::1]");
}

void apt_write_guest_sources(const struct apt_sources *sources, FILE *file)
{
    for (size_t i = 0; i < sources->count; i++) {
        const struct apt_source *source = &sources->list[i];
        const char *uri = works_in_guest(source->uri) ? source->uri : public_uri(source->suite);
        fprintf(file, "deb %s %s %s\n", uri, source->suite, source->component);
    }
}

static void copy_answer(int workspace, const char *const *argv, FILE *file)
{
    CLEANUP(close_stream) FILE *answer = ask(workspace, argv);
    for (char line[LINE_LIMIT]; answer && fgets(line, sizeof(line), answer);)
        fputs(line, file);
}

void apt_write_build_settings(int workspace, FILE *file)
{
    static const char *const argv[] = {"apt-config",         "dump",
                                       "--no-empty",         "Acquire::http",
                                       "Acquire::https",     "Acquire::ftp",
                                       "Acquire::Retries",   "Acquire::ForceIPv4",
                                       "Acquire::ForceIPv6", NULL};
    copy_answer(workspace, argv, file);
    apt_write_guest_settings(workspace, file);

    /* mmdebstrap moves apt's directory into the image, so passwords need their full paths. */
    fputs("Dir::Etc::netrc \"/etc/apt/auth.conf\";\n"
          "Dir::Etc::netrcparts \"/etc/apt/auth.conf.d\";\n",
          file);
    /* Otherwise apt-get takes a name that it does not know for a regular expression. */
    fputs("APT::Cmd::Pattern-Only \"true\";\n", file);
}

/* A mirror that is a snapshot cannot be used without these, in a guest either. */
void apt_write_guest_settings(int workspace, FILE *file)
{
    static const char *const argv[] = {"apt-config",          "dump",
                                       "--no-empty",          "Acquire::Check-Valid-Until",
                                       "Acquire::Check-Date", NULL};
    copy_answer(workspace, argv, file);
}
