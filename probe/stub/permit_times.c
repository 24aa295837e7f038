// Chooses how long the permits of bpf/permit.h last, by the clocks of the hook and of the stub.
#include "common/clock.h"
#include "common/procfs.h"
#include "stub/state.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>

enum { PERMIT_NS_MIN = 16000, PERMIT_NS_MAX = 500000, CALLS_IN_PERMIT = 64 };

static uint64_t read_ticks(void)
{
#ifdef __x86_64__
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

struct pace {
	uint64_t call_ns, ticks_in_ms;
};

// A pause can only make either look slower, so the best of a few tries counts.
static struct pace measure_pace(void)
{
	enum { TRIES = 4, CALLS = 16 };
	struct pace best = { NS_PER_MS, 0 };
	char name[COMM_SIZE];

	for (int try = 0; try < TRIES; try++) {
		uint64_t start_ns = clock_now_ns(), ticks = read_ticks(), taken_ns;

		for (int i = 0; i < CALLS; i++)
			prctl(PR_GET_NAME, name);
		ticks = read_ticks() - ticks;
		taken_ns = clock_now_ns() - start_ns + 1;
		best.call_ns = MIN(best.call_ns, taken_ns / CALLS);
		best.ticks_in_ms = MAX(best.ticks_in_ms, ticks * NS_PER_MS / taken_ns);
	}
	return best;
}

// The kernel drops a counter that stops, changes its rate or differs between CPUs.
static bool has_steady_ticks(void)
{
	char *names = read_file_at(
		AT_FDCWD, "/sys/devices/system/clocksource/clocksource0/available_clocksource",
		NULL);
	bool has_them = names && (!strncmp(names, "tsc ", 4) || strstr(names, " tsc "));

	free(names);
	return has_them;
}

// The stub gives a permit up a little early, as NTP may make the hook's clock a tenth faster.
void permit_times_choose(struct stubs *stubs)
{
	struct scope_control *hook = &stubs->uprobes->control->scope;
	struct permit_times *times = &stubs->permit_times;
	struct pace pace;

	if (!stubs->uprobes->sizing->settings.is_in_process || !stub_code().size)
		return;
	pace = measure_pace();
	hook->permit_ns = MIN(MAX(CALLS_IN_PERMIT * pace.call_ns, PERMIT_NS_MIN), PERMIT_NS_MAX);
	__atomic_store_n(&hook->permit_tag, stubs->run_tag, __ATOMIC_SEQ_CST);
	times->ns = hook->permit_ns * 7 / 8;
	times->ticks = times->ns * pace.ticks_in_ms / NS_PER_MS;
	times->are_certain = has_steady_ticks() && !stubs->uprobes->sizing->settings.preempts_hooks;
}
