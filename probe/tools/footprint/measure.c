#include "tools/footprint/measure.h"

#include "common/clock.h"
#include "common/stop.h"
#include "tools/footprint/child.h"
#include "tools/footprint/progress.h"
#include "tools/footprint/tracer.h"

#include <poll.h>
#include <sys/syscall.h>

// We tell ftrace of a thread that has joined a cgroup at the next tick, and it is untraced until
// then. So the tick is shorter when a cgroup is measured.
enum { TICK_MS = 20, CGROUP_TICK_MS = 2, SYNC_ROUNDS_MAX = 8 };
#define TERMINATION_GRACE_NS (5 * NS_PER_S)

struct measurement {
	const struct request *request;
	struct monitor *monitor;
	struct tracer *tracer; // or NULL
	struct run *run;
	struct child command, load;
	int survivor; // a pidfd of one process that the run waits for, or -1
};

static uint8_t command_tag(const struct request *request)
{
	return request->command ? monitor_tag(request->services.count - 1) : TAG_LOAD;
}

static bool was_started_here(const struct measurement *measurement,
			     const struct footprint_thread *thread)
{
	uint8_t tag = thread->process.tags.tree;

	return tag == TAG_LOAD || tag == command_tag(measurement->request);
}

static int fork_children(struct measurement *measurement)
{
	const struct request *request = measurement->request;
	char *const shell[] = { "/bin/sh", "-c", (char *)request->load, NULL };
	int error = request->command ? child_fork(&measurement->command, request->command) : 0;

	if (!error && request->load)
		error = child_fork(&measurement->load, shell);
	error = error ?: monitor_scan(measurement->monitor);
	if (error)
		return error;
	if (request->command)
		monitor_adopt(measurement->monitor, measurement->command.pid, command_tag(request));
	if (request->load)
		monitor_adopt(measurement->monitor, measurement->load.pid, TAG_LOAD);
	return 0;
}

// Tells ftrace and BPF of every thread of the services. A thread may fork before ftrace knows it,
// so this repeats until a scan finds nothing new.
static int sync_threads(struct measurement *measurement, bool is_measuring)
{
	struct tracer *tracer = measurement->tracer;
	bool changed = true;

	for (int round = 0; changed && round < SYNC_ROUNDS_MAX; round++) {
		int added, error;

		if (is_measuring)
			tracer_catch_up(tracer);
		error = monitor_scan(measurement->monitor);
		if (error)
			return error;
		changed = monitor_store_cgroups(measurement->monitor, is_measuring);
		added = tracer_add_threads(tracer);
		if (added < 0)
			return added;
		monitor_store_cgroups(measurement->monitor, false);
		changed |= added > 0;
	}
	return 0;
}

static int begin(struct measurement *measurement)
{
	int error = measurement->tracer ? sync_threads(measurement, false) : 0;

	if (error)
		return error;
	child_ready(&measurement->load);
	child_ready(&measurement->command);
	monitor_start(measurement->monitor);
	error = monitor_scan(measurement->monitor);
	if (error)
		return error;
	monitor_note_threads(measurement->monitor, measurement->run);
	return measurement->tracer ? tracer_switch(measurement->tracer, true) : 0;
}

// Returns the pid of a process that the run must still wait for, or 0 if none is left. With a
// launched command the run waits for that command's processes, and otherwise for those of every
// service.
static pid_t find_awaited(struct measurement *measurement)
{
	struct monitor *monitor = measurement->monitor;

	// One scan can miss a process that is forked just as its parent exits, so there are two.
	for (int scans = 0; scans < 2; scans++) {
		int error = monitor_scan(monitor);

		if (error)
			return error;
		vec_each(thread, &monitor->threads)
			if (measurement->request->command
				    ? was_started_here(measurement, thread)
				    : monitor->state->services[thread->process.tags.tree] != 0)
				return (pid_t)thread->local_pid;
	}
	return 0;
}

// Returns 1 if they have, 0 if not, or a negative errno. A cgroup never ends.
static int have_services_ended(struct measurement *measurement)
{
	struct pollfd survivor = { .fd = measurement->survivor, .events = POLLIN };
	pid_t pid;

	if (measurement->request->command ? !child_has_ended(&measurement->command)
					  : measurement->monitor->settings.cgroup_count > 0)
		return 0;
	if (survivor.fd >= 0 && poll(&survivor, 1, 0) <= 0)
		return 0;
	close_pointee(&survivor.fd);
	pid = find_awaited(measurement);
	measurement->survivor = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
	return pid < 0 ? pid : pid == 0;
}

// Returns 1 if the run is over, 0 if it goes on, or a negative errno.
static int check_ending(struct measurement *measurement, uint64_t deadline)
{
	enum ending *ending = &measurement->run->ending;
	int ended = 0;

	if (stop_requested())
		*ending = ENDED_BY_SIGNAL;
	else if (child_has_ended(&measurement->load))
		*ending = ENDED_BY_LOAD;
	else if (!measurement->request->load && (ended = have_services_ended(measurement)))
		*ending = ENDED_BY_EXIT;
	else if (clock_now_ns() >= deadline)
		*ending = ENDED_BY_DURATION;
	else
		return 0;
	return ended ?: 1;
}

static int update_tracer(struct measurement *measurement)
{
	int error = monitor_take_moves(measurement->monitor) ? sync_threads(measurement, true) : 0;

	return error ?: tracer_update(measurement->tracer);
}

static int watch(struct measurement *measurement, struct progress *progress)
{
	const struct request *request = measurement->request;
	struct monitor *monitor = measurement->monitor;
	uint64_t deadline =
		request->duration_ns ? progress->started_ns + request->duration_ns : NEVER;
	uint64_t tick_ms =
		measurement->tracer && monitor->settings.cgroup_count ? CGROUP_TICK_MS : TICK_MS;
	struct pollfd stop = { .fd = stop_fd(), .events = POLLIN };
	int ended;

	while (!(ended = check_ending(measurement, deadline))) {
		int error = measurement->tracer ? update_tracer(measurement) : 0;

		if (error)
			return error;
		monitor_read_log(monitor, measurement->run);
		progress_update(progress, monitor, measurement->run);
		poll(&stop, 1, clock_ms_until(MIN(deadline, clock_now_ns() + tick_ms * NS_PER_MS)));
	}
	return MIN(ended, 0);
}

static int own_status(struct child *child)
{
	return child_has_ended(child) && !stop_requested() ? child->status : STATUS_NONE;
}

static int measure(struct measurement *measurement, size_t run_number)
{
	struct tracer *tracer = measurement->tracer;
	struct run *run = measurement->run;
	struct progress progress;
	int error = begin(measurement);

	if (error)
		return error;
	progress_start(&progress, measurement->request, run_number);
	if (!stop_requested()) {
		child_release(&measurement->command);
		child_release(&measurement->load);
	}
	error = watch(measurement, &progress);
	monitor_stop(measurement->monitor);
	run->duration_ns = clock_now_ns() - progress.started_ns;
	progress_end(&progress);
	if (!error && tracer)
		error = tracer_switch(tracer, false) ?: tracer_collect(tracer);
	if (error)
		return error;
	monitor_collect(measurement->monitor, run);
	run->load_status = own_status(&measurement->load);
	run->command_status = own_status(&measurement->command);
	return 0;
}

// Signals every process of the command and the load. Returns 1 if there was any, 0 if not, or a
// negative errno. Signal 0 only checks for them.
static int signal_started(struct measurement *measurement, int signal)
{
	int error = monitor_scan(measurement->monitor);
	__u32 previous = 0;

	if (error)
		return error;
	vec_each(thread, &measurement->monitor->threads) {
		if (was_started_here(measurement, thread) && thread->local_pid != previous)
			kill((pid_t)(previous = thread->local_pid), signal);
	}
	return previous != 0;
}

static int end_started(struct measurement *measurement)
{
	uint64_t deadline = clock_now_ns() + TERMINATION_GRACE_NS;
	int signal = SIGTERM, any_left;

	if (!measurement->command.pid && !measurement->load.pid)
		return 0;
	while ((any_left = signal_started(measurement, signal)) > 0 && signal != SIGKILL) {
		poll(NULL, 0, TICK_MS);
		signal = clock_now_ns() < deadline ? 0 : SIGKILL;
	}
	return MIN(any_left, 0);
}

int measure_run(struct monitor *monitor, struct kernel *kernel, size_t run_number, struct run *run)
{
	struct measurement measurement = {
		.request = monitor->request, .monitor = monitor, .run = run, .survivor = -1
	};
	int error = fork_children(&measurement);

	if (!error && kernel)
		error = tracer_open(&measurement.tracer, kernel, monitor, run);
	error = error ?: measure(&measurement, run_number);
	close_pointee(&measurement.survivor);
	tracer_close(measurement.tracer);
	error = end_started(&measurement) ?: error;
	error = child_close(&measurement.command) ?: error;
	return child_close(&measurement.load) ?: error;
}
