// Any test may come to read DWARF, if only that of the C library in a stack.
#include "dwarf/debug_data.h"

__attribute__((constructor)) static void handle_bus_errors(void)
{
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = debug_data_on_bus_error,
				       .sa_flags = SA_SIGINFO },
		  NULL);
}
