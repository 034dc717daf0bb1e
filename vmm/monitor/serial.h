/* A 16550 UART that can only transmit, and never interrupts. It keeps the last page of text. */
#ifndef MAYFLY_MONITOR_SERIAL_H
#define MAYFLY_MONITOR_SERIAL_H

#include "control.h"

/* All zeros is a UART just reset. Nothing here locks. */
struct serial {
    uint8_t line_control;
    bool emptied; /* a byte has gone since the guest last asked */
    bool copying;
    int copy;
    uint64_t transmitted;
    char ring[CONSOLE_SIZE];
};

uint8_t serial_read(struct serial *serial, uint64_t offset);
void serial_write(struct serial *serial, uint64_t offset, uint8_t value);

/* Later bytes also go to the socket, and each write waits until the socket has taken its byte. */
void serial_copy_to(struct serial *serial, int socket);

/* Copies what is kept, oldest first, and returns its size. */
size_t serial_tail(const struct serial *serial, char text[CONSOLE_SIZE]);

#endif
