/* The one builtin of GCC's that Frama-C lacks, as the memory access that it makes. */
#define __atomic_fetch_or(word, bits, order) (*(word) |= (bits))
