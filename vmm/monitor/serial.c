/* The console. However much a guest prints, the host holds one page of it. */
#include "serial.h"

#include <errno.h>
#include <linux/serial_reg.h>
#include <sys/uio.h>

/* With no interrupt, Linux polls for this before it sends more of what a program has written. */
static uint8_t take_news(struct serial *serial)
{
    bool emptied = serial->emptied;
    serial->emptied = false;
    return emptied ? UART_IIR_THRI : UART_IIR_NO_INT;
}

uint8_t serial_read(struct serial *serial, uint64_t offset)
{
    switch (offset) {
    case UART_IIR:
        return take_news(serial);
    case UART_LCR:
        return serial->line_control;
    case UART_LSR:
        return UART_LSR_THRE | UART_LSR_TEMT;
    default:
        return 0;
    }
}

/* If the socket does not block, this spins: on the vCPU's time, as the guest itself could. */
static void transmit(struct serial *serial, char byte)
{
    serial->ring[serial->transmitted++ % CONSOLE_SIZE] = byte;
    serial->emptied = true;
    while (serial->copying && writev(serial->copy, &(struct iovec){&byte, 1}, 1) < 0)
        serial->copying = errno == EAGAIN || errno == EINTR;
}

/* While DLAB is set, the first register is half of the baud rate, which means nothing here. */
void serial_write(struct serial *serial, uint64_t offset, uint8_t value)
{
    if (offset == UART_LCR)
        serial->line_control = value;
    else if (offset == UART_TX && !(serial->line_control & UART_LCR_DLAB))
        transmit(serial, (char)value);
}

void serial_copy_to(struct serial *serial, int socket)
{
    serial->copy = socket;
    serial->copying = true;
}

size_t serial_tail(const struct serial *serial, char text[CONSOLE_SIZE])
{
    uint64_t end = serial->transmitted;
    size_t size = end < CONSOLE_SIZE ? end : CONSOLE_SIZE;
    for (size_t i = 0; i < size; i++)
        text[i] = serial->ring[(end - size + i) % CONSOLE_SIZE];
    return size;
}
