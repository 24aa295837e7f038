#include "common/hook.h"

#include "common/procfs.h"
#include "common/tracefs.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>

struct race {
	int counter;
	_Atomic eventfd_t seen;
};

static void *read_counter_twice(void *argument)
{
	struct race *race = argument;
	eventfd_t value;

	for (int i = 0; i < 2 && !eventfd_read(race->counter, &value); i++)
		race->seen = value;
	return NULL;
}

// A real-time thread on the same CPU has read the counter by the time the caller goes on.
static bool sees_all_additions(struct race *race, size_t count)
{
	eventfd_t one = 1;
	struct iovec additions[] = { { &one, sizeof one }, { &one, sizeof one } };

	return writev(race->counter, additions, (int)count) > 0 && race->seen == count;
}

// If the reader can preempt a system call that adds twice, it sees only the first addition.
static bool is_call_left_to_finish(void)
{
	AUTO_CLOSE int counter = eventfd(0, EFD_CLOEXEC);
	struct race race = { .counter = counter };
	pthread_attr_t attributes;
	bool is_left = false;
	pthread_t reader;

	pthread_attr_init(&attributes);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
	pthread_attr_setschedparam(&attributes, &(struct sched_param){ 1 });
	if (counter >= 0 && !pthread_create(&reader, &attributes, read_counter_twice, &race)) {
		is_left = sees_all_additions(&race, 1) && sees_all_additions(&race, 2);
		while (pthread_tryjoin_np(reader, NULL))
			eventfd_write(counter, 1);
	}
	pthread_attr_destroy(&attributes);
	return is_left;
}

// The mode can be chosen at boot, and only debugfs tells which it is. So this tries it out.
static bool is_kernel_preemptible(void)
{
	cpu_set_t allowed, own;
	bool is_preemptible;

	CPU_ZERO(&own);
	CPU_SET(sched_getcpu(), &own);
	if (sched_getaffinity(0, sizeof allowed, &allowed) ||
	    sched_setaffinity(0, sizeof own, &own))
		return true;
	is_preemptible = !is_call_left_to_finish();
	sched_setaffinity(0, sizeof allowed, &allowed);
	return is_preemptible;
}

bool hook_can_be_preempted(void)
{
	enum { FIRST_VERSION = 7 };
	struct utsname kernel;

	return !uname(&kernel) && atoi(kernel.release) >= FIRST_VERSION && is_kernel_preemptible();
}

// The event stays disabled, as nobody reads its count. A program on it runs even so.
static int open_event(uint32_t type, int id)
{
	struct perf_event_attr attributes = {
		.size = sizeof attributes, .type = type, .config = id, .disabled = true
	};

	return (int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
}

int hook_open_tracefs(void)
{
	AUTO_CLOSE int event = open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	struct diag_message ignored;
	int tracefs = event < 0 ? -1 : diag_captured(&ignored, tracefs_open_root());

	if (tracefs >= 0 && !faccessat(tracefs, "events/sched/sched_switch/id", R_OK, AT_EACCESS))
		return tracefs;
	close_pointee(&tracefs);
	return -1;
}

int hook_attach_by_id(int program, int tracepoint_id, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	AUTO_CLOSE int event = open_event(PERF_TYPE_TRACEPOINT, tracepoint_id);

	return event < 0 ? -errno : bpf_link_create(program, event, BPF_PERF_EVENT, &options);
}

int hook_attach_by_name(int program, int tracefs, const char *tracepoint, uint64_t cookie)
{
	const char *colon = strchr(tracepoint, ':');
	char *path =
		xasprintf("events/%.*s/%s/id", (int)(colon - tracepoint), tracepoint, colon + 1);
	char *id = read_file_at(tracefs, path, NULL);
	int link = id ? hook_attach_by_id(program, atoi(id), cookie) : -errno;

	free(id);
	free(path);
	return link;
}

uint64_t hook_skips(int program)
{
	struct bpf_prog_info info = { 0 };

	bpf_obj_get_info_by_fd(program, &info, &(uint32_t){ sizeof info });
	return info.recursion_misses;
}
