// A library for the puppet to load.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((used, section(".probes"))) static volatile unsigned short plugin_call_semaphore;

// Returns whether the probe was enabled.
int plugin_call(long n)
{
	if (!plugin_call_semaphore)
		return 0;
	STAP_PROBE1(plugin, call, n);
	return 1;
}
