/* The UART, against a model that keeps everything that was sent. */
#include <linux/serial_reg.h>

#include "input.h"
#include "vmm/monitor/serial.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char sent[3 * CONSOLE_SIZE], tail[CONSOLE_SIZE];
    size_t sent_size = 0;
    uint8_t line_control = 0;
    struct serial serial = {0};

    input_begin(data, size);
    while (input_left() && sent_size < 2 * CONSOLE_SIZE) {
        uint64_t offset = take_usually(take_below(8));
        uint8_t value = take_byte();
        unsigned repeats = offset == UART_TX ? 1 + take_byte() : 1;
        for (; repeats > 0; repeats--, value++) {
            serial_write(&serial, offset, value);
            if (offset == UART_TX && !(line_control & UART_LCR_DLAB))
                sent[sent_size++] = value;
            line_control = offset == UART_LCR ? value : line_control;
        }
        uint8_t read_back = serial_read(&serial, offset);
        assert(offset != UART_LCR || read_back == line_control);
        assert(offset != UART_LSR || (read_back & UART_LSR_THRE));
    }

    size_t kept = serial_tail(&serial, tail);
    assert(kept == (sent_size < CONSOLE_SIZE ? sent_size : CONSOLE_SIZE));
    assert(memcmp(tail, sent + sent_size - kept, kept) == 0);
    return 0;
}
