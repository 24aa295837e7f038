// A library, whose variables only the dynamic linker can place. The program has its own copy of
// library_level, and leaves this one at 0.
#include "subject.h"

int library_level;
__thread int library_per_thread = 20;
static __thread int private_per_thread = 30;

void use_library(void)
{
	library_per_thread += library_level;
	private_per_thread++;
	ESCAPE(private_per_thread);
	HERE(library);
}
