/* The console's UART. */
#include <linux/serial_reg.h>
#include <sys/socket.h>
#include <unistd.h>

#include "unit.h"
#include "vmm/monitor/serial.h"

static char text[CONSOLE_SIZE];

TEST(it_is_always_ready_to_send_and_never_has_anything_to_say)
{
    struct serial serial = {0};
    assert_int_equal(serial_read(&serial, UART_LSR), UART_LSR_THRE | UART_LSR_TEMT);
    assert_int_equal(serial_read(&serial, UART_IIR), UART_IIR_NO_INT);
    assert_int_equal(serial_read(&serial, UART_RX), 0);
    assert_int_equal(serial_read(&serial, UINT64_MAX), 0);
}

TEST(the_baud_rate_and_the_other_registers_are_not_text)
{
    struct serial serial = {0};
    serial_write(&serial, UART_LCR, UART_LCR_DLAB);
    assert_int_equal(serial_read(&serial, UART_LCR), UART_LCR_DLAB);
    serial_write(&serial, UART_DLL, 'x');
    serial_write(&serial, UART_LCR, UART_LCR_WLEN8);
    serial_write(&serial, UART_SCR, 'y');
    serial_write(&serial, UINT64_C(1) << 32, 'z');
    serial_write(&serial, UART_TX, 'a');
    assert_int_equal(serial_tail(&serial, text), 1);
    assert_int_equal(text[0], 'a');
}

TEST(it_keeps_the_last_page_in_order)
{
    static const size_t sizes[] = {0, CONSOLE_SIZE - 1, CONSOLE_SIZE, CONSOLE_SIZE + 1, 100000};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct serial serial = {0};
        for (size_t at = 0; at < sizes[i]; at++) {
            uint8_t byte;
            pattern_fill(&byte, 1, at);
            serial_write(&serial, UART_TX, byte);
        }
        size_t kept = sizes[i] < CONSOLE_SIZE ? sizes[i] : CONSOLE_SIZE;
        assert_int_equal(serial_tail(&serial, text), kept);
        assert_true(pattern_matches(text, kept, sizes[i] - kept));
    }
}

TEST(a_poll_learns_once_that_a_byte_has_gone)
{
    struct serial serial = {0};
    serial_write(&serial, UART_TX, 'a');
    assert_int_equal(serial_read(&serial, UART_IIR), UART_IIR_THRI);
    assert_int_equal(serial_read(&serial, UART_IIR), UART_IIR_NO_INT);
}

TEST(it_copies_later_bytes_to_a_socket_until_that_fails)
{
    int ends[2];
    struct serial serial = {0};
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    serial_write(&serial, UART_TX, 'a');
    serial_copy_to(&serial, ends[0]);
    serial_write(&serial, UART_TX, 'b');
    assert_int_equal(read(ends[1], text, sizeof(text)), 1);
    assert_int_equal(text[0], 'b');

    close(ends[0]);
    close(ends[1]);
    serial_write(&serial, UART_TX, 'c');
    assert_false(serial.copying);
    assert_int_equal(serial_tail(&serial, text), 3);
}
