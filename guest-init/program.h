/* A job that is a program, on pipes or on a terminal. */
#ifndef MAYFLY_INIT_PROGRAM_H
#define MAYFLY_INIT_PROGRAM_H

#include "job.h"

/* If it cannot start, the job has ended when this returns. */
void program_start(struct job *job);

void program_add_input(struct job *job, const uint8_t *data, size_t size);
void program_end_input(struct job *job);
void program_resize(const struct job *job, uint32_t rows, uint32_t columns);

#endif
