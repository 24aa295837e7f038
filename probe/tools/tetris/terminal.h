// Taking over the terminal, and giving it back however the program ends.
#pragma once

#include <stdbool.h>

// Call after stop_init.
int terminal_open(void);
void terminal_close(void);
// Stops the job, as Ctrl-Z does in other programs, and returns when it goes on.
void terminal_suspend(void);
bool terminal_is_gone(void);
