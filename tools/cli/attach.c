/* Copies stdin in and output out. A slow reader holds up the command, and costs no memory. */
#include "attach.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "output.h"
#include "say.h"
#include "terminal.h"

struct input {
    bool open;
    size_t start, end;
    char bytes[64 << 10];
};

static void offer_input(struct input *input, mayfly_exec *exec)
{
    ssize_t taken = 0;
    while (input->start < input->end &&
           (taken = mayfly_exec_write(exec, input->bytes + input->start,
                                      input->end - input->start)) > 0)
        input->start += taken;
    if (taken < 0 && taken != -EAGAIN)
        input->open = false;
}

/* A terminal that has hung up says EIO, which is its end-of-file. */
static int read_input(struct input *input, mayfly_exec *exec)
{
    ssize_t size = read(STDIN_FILENO, input->bytes, sizeof(input->bytes));
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (size < 0 && errno != EIO && errno != EBADF)
        return say("cannot read stdin: %m");
    if (size <= 0) {
        input->open = false;
        return mayfly_exec_close_stdin(exec);
    }
    input->start = 0;
    input->end = size;
    offer_input(input, exec);
    return 0;
}

static int deliver(struct attachment *attachment, const struct mayfly_event *event)
{
    int stream = event->type == MAYFLY_STDERR;
    if (!attachment->collected[stream])
        return write_output(STDOUT_FILENO + stream, event->data, event->size);
    if (fwrite(event->data, 1, event->size, attachment->collected[stream]) < event->size)
        return say("there is no memory for the command's output; lower --max-output");
    return 0;
}

static void pass_on_resize(mayfly_exec *exec, int watch)
{
    uint16_t rows = 0, columns = 0;
    terminal_note_resize(watch);
    terminal_size(&rows, &columns);
    mayfly_exec_resize(exec, rows, columns);
}

static int relay(struct attachment *attachment, bool forward_stdin, int resizes)
{
    mayfly_exec *exec = attachment->exec;
    static struct input input;
    input.open = forward_stdin;
    for (int status = 0; !status;) {
        bool wants_input = input.open && input.start == input.end;
        struct pollfd waits[] = {{mayfly_exec_fd(exec), POLLIN, 0},
                                 {wants_input ? STDIN_FILENO : -1, POLLIN, 0},
                                 {resizes, POLLIN, 0}};
        poll(waits, 3, -1);
        if (waits[2].revents)
            pass_on_resize(exec, resizes);
        if (waits[1].revents)
            status = read_input(&input, exec);

        struct mayfly_event event;
        if (status || !waits[0].revents || mayfly_exec_next(exec, &event, 0) != 1)
            continue;
        if (event.type == MAYFLY_DONE) {
            attachment->result = *event.result;
            return 0;
        }
        if (event.type == MAYFLY_WRITABLE)
            offer_input(&input, exec);
        else
            status = deliver(attachment, &event);
    }
    return EXIT_MAYFLY_FAILED;
}

int attach_run(struct attachment *attachment, mayfly_sandbox *sandbox,
               const struct command_settings *settings)
{
    for (int i = 0; i < 2 && settings->json; i++) {
        if (!(attachment->collected[i] =
                  open_memstream(&attachment->data[i], &attachment->size[i])))
            return say("cannot collect the command's output: %m");
    }
    struct mayfly_command command = settings->command;
    int resizes = command.terminal ? terminal_watch_size() : -1;
    if (command.terminal)
        terminal_size(&command.rows, &command.columns);
    if (mayfly_exec_start(sandbox, &command, &attachment->exec))
        return say("%s", mayfly_error());

    if (command.terminal && settings->interactive)
        terminal_make_raw();
    int status = relay(attachment, command.open_stdin, resizes);
    terminal_restore();

    struct mayfly_output *outputs[] = {&attachment->result.out, &attachment->result.err};
    for (int i = 0; i < 2 && settings->json; i++) {
        fflush(attachment->collected[i]);
        outputs[i]->data = attachment->data[i];
        outputs[i]->size = attachment->size[i];
    }
    return status;
}

void attach_free(struct attachment *attachment)
{
    mayfly_exec_free(attachment->exec);
    for (int i = 0; i < 2; i++) {
        if (attachment->collected[i])
            fclose(attachment->collected[i]);
        free(attachment->data[i]);
    }
}
