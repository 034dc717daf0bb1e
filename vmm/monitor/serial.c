/* The console. However much a guest prints, the host holds one page of it and writes none. */
#include "serial.h"

#include <linux/serial_reg.h>

uint8_t serial_read(const struct serial *serial, uint64_t offset)
{
    switch (offset) {
    case UART_IIR:
        return UART_IIR_NO_INT;
    case UART_LCR:
        return serial->line_control;
    case UART_LSR:
        return UART_LSR_THRE | UART_LSR_TEMT;
    default:
        return 0;
    }
}

/* While DLAB is set, the first register is half of the baud rate, which means nothing here. */
void serial_write(struct serial *serial, uint64_t offset, uint8_t value)
{
    if (offset == UART_LCR)
        serial->line_control = value;
    else if (offset == UART_TX && !(serial->line_control & UART_LCR_DLAB))
        serial->ring[serial->transmitted++ % CONSOLE_SIZE] = (char)value;
}

size_t serial_tail(const struct serial *serial, char text[CONSOLE_SIZE])
{
    uint64_t end = serial->transmitted;
    size_t size = end < CONSOLE_SIZE ? end : CONSOLE_SIZE;
    for (size_t i = 0; i < size; i++)
        text[i] = serial->ring[(end - size + i) % CONSOLE_SIZE];
    return size;
}
