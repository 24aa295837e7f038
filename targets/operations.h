// A library that marks where an operation starts and ends, which may be in different threads.
#pragma once

#include <stdint.h>

// Fires operations:operation_start(id, input), and returns the new id.
uint64_t operation_start(const char *input);
// Fires operations:operation_end(id, output).
void operation_end(uint64_t id, const char *output);
