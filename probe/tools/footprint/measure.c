#include "tools/footprint/measure.h"

#include "common/clock.h"
#include "common/stop.h"
#include "tools/footprint/child.h"
#include "tools/footprint/progress.h"
#include "tools/footprint/tracer.h"

#include <poll.h>
#include <sys/syscall.h>

// ftrace learns of a thread that joins a cgroup only at the next tick.
enum { TICK_MS = 20, CGROUP_TICK_MS = 2, SETTLING_ROUNDS = 8 };
#define TERMINATION_GRACE_NS (5 * NS_PER_S)

struct measurement {
	const struct request *request;
	struct census *census;
	struct tracer *tracer; // or NULL
	struct run *run;
	struct child command, load;
	int survivor; // a pidfd of one process that the run waits for, or -1
};

static uint8_t command_tag(const struct request *request)
{
	return request->command ? census_tag(request->services.count - 1) : TAG_LOAD;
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
	error = error ?: census_scan(measurement->census);
	if (error)
		return error;
	if (request->command)
		census_adopt(measurement->census, measurement->command.pid, command_tag(request));
	if (request->load)
		census_adopt(measurement->census, measurement->load.pid, TAG_LOAD);
	return 0;
}

// Looks at all threads until ftrace and BPF know each: one may fork while they are being told.
static int settle_threads(struct measurement *measurement, bool is_measuring)
{
	struct tracer *tracer = measurement->tracer;
	bool changed = true;

	for (int round = 0; changed && round < SETTLING_ROUNDS; round++) {
		int added, error;

		if (is_measuring)
			tracer_catch_up(tracer);
		error = census_scan(measurement->census);
		if (error)
			return error;
		changed = census_store_cgroups(measurement->census, is_measuring);
		added = tracer_add_threads(tracer);
		if (added < 0)
			return added;
		census_store_cgroups(measurement->census, false);
		changed |= added > 0;
	}
	return 0;
}

static int begin(struct measurement *measurement)
{
	int error = measurement->tracer ? settle_threads(measurement, false) : 0;

	if (error)
		return error;
	child_ready(&measurement->load);
	child_ready(&measurement->command);
	census_start(measurement->census);
	error = census_scan(measurement->census);
	if (error)
		return error;
	census_note_threads(measurement->census, measurement->run);
	return measurement->tracer ? tracer_switch(measurement->tracer, true) : 0;
}

// Returns the pid of a process that the run must still wait for, or 0 if none is left. With a
// launched command the run waits for that command's processes, and otherwise for those of every
// service.
static pid_t find_awaited(struct measurement *measurement)
{
	struct census *census = measurement->census;

	// One scan can miss a process that is forked just as its parent exits, so there are two.
	for (int scans = 0; scans < 2; scans++) {
		int error = census_scan(census);

		if (error)
			return error;
		vec_each(thread, &census->threads)
			if (measurement->request->command
				    ? was_started_here(measurement, thread)
				    : census->state->services[thread->process.tags.tree] != 0)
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
					  : measurement->census->settings.cgroup_count > 0)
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

static int tend_tracer(struct measurement *measurement)
{
	int error = census_take_moves(measurement->census) ? settle_threads(measurement, true) : 0;

	return error ?: tracer_tend(measurement->tracer);
}

static int watch(struct measurement *measurement, struct progress *progress)
{
	const struct request *request = measurement->request;
	struct census *census = measurement->census;
	uint64_t deadline =
		request->duration_ns ? progress->started_ns + request->duration_ns : NEVER;
	uint64_t tick_ms =
		measurement->tracer && census->settings.cgroup_count ? CGROUP_TICK_MS : TICK_MS;
	struct pollfd stop = { .fd = stop_fd(), .events = POLLIN };
	int ended;

	while (!(ended = check_ending(measurement, deadline))) {
		int error = measurement->tracer ? tend_tracer(measurement) : 0;

		if (error)
			return error;
		census_read_log(census, measurement->run);
		progress_update(progress, census, measurement->run);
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
	census_stop(measurement->census);
	run->duration_ns = clock_now_ns() - progress.started_ns;
	progress_end(&progress);
	if (!error && tracer)
		error = tracer_switch(tracer, false) ?: tracer_collect(tracer);
	if (error)
		return error;
	census_collect(measurement->census, run);
	run->load_status = own_status(&measurement->load);
	run->command_status = own_status(&measurement->command);
	return 0;
}

// Signals every process of the command and the load. Returns 1 if there was any, 0 if not, or a
// negative errno. Signal 0 only checks for them.
static int signal_started(struct measurement *measurement, int signal)
{
	int error = census_scan(measurement->census);
	__u32 previous = 0;

	if (error)
		return error;
	vec_each(thread, &measurement->census->threads) {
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

int measure_run(struct census *census, struct kernel *kernel, size_t run_number, struct run *run)
{
	struct measurement measurement = {
		.request = census->request, .census = census, .run = run, .survivor = -1
	};
	int error = fork_children(&measurement);

	if (!error && kernel)
		error = tracer_open(&measurement.tracer, kernel, census, run);
	error = error ?: measure(&measurement, run_number);
	close_pointee(&measurement.survivor);
	tracer_close(measurement.tracer);
	error = end_started(&measurement) ?: error;
	error = child_close(&measurement.command) ?: error;
	return child_close(&measurement.load) ?: error;
}
