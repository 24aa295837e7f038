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

	if ((request->command && child_fork(&measurement->command, request->command)) ||
	    (request->load && child_fork(&measurement->load, shell)) ||
	    census_scan(measurement->census))
		return -1;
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
		int added;

		if (is_measuring)
			tracer_catch_up(tracer);
		if (census_scan(measurement->census))
			return -1;
		changed = census_store_cgroups(measurement->census, is_measuring);
		added = tracer_add_threads(tracer);
		if (added < 0)
			return -1;
		census_store_cgroups(measurement->census, false);
		changed |= added > 0;
	}
	return 0;
}

static int begin(struct measurement *measurement)
{
	if (measurement->tracer && settle_threads(measurement, false))
		return -1;
	child_ready(&measurement->load);
	child_ready(&measurement->command);
	census_start(measurement->census);
	if (census_scan(measurement->census))
		return -1;
	census_note_threads(measurement->census, measurement->run);
	return measurement->tracer ? tracer_switch(measurement->tracer, true) : 0;
}

// The run waits for the command's processes, or else for every service's.
static const struct footprint_thread *find_awaited(struct measurement *measurement)
{
	struct census *census = measurement->census;

	// Twice, as a process may slip past one scan by being born just as its parent ends.
	for (int scans = 0; scans < 2 && census_scan(census) == 0; scans++)
		vec_each(thread, &census->threads)
			if (measurement->request->command
				    ? was_started_here(measurement, thread)
				    : census->state->services[thread->process.tags.tree] != 0)
				return thread;
	return NULL;
}

static bool have_services_ended(struct measurement *measurement)
{
	struct pollfd survivor = { .fd = measurement->survivor, .events = POLLIN };
	const struct footprint_thread *thread;

	if (measurement->request->command ? !child_has_ended(&measurement->command)
					  : measurement->census->settings.cgroup_count > 0)
		return false;
	if (survivor.fd >= 0 && poll(&survivor, 1, 0) <= 0)
		return false;
	close_pointee(&survivor.fd);
	thread = find_awaited(measurement);
	measurement->survivor = thread ? (int)syscall(SYS_pidfd_open, thread->local_pid, 0) : -1;
	return !thread;
}

static bool has_ended(struct measurement *measurement, uint64_t deadline)
{
	enum ending *ending = &measurement->run->ending;

	if (stop_requested())
		*ending = ENDED_BY_SIGNAL;
	else if (child_has_ended(&measurement->load))
		*ending = ENDED_BY_LOAD;
	else if (!measurement->request->load && have_services_ended(measurement))
		*ending = ENDED_BY_EXIT;
	else if (clock_now_ns() >= deadline)
		*ending = ENDED_BY_DURATION;
	else
		return false;
	return true;
}

static int tend_tracer(struct measurement *measurement)
{
	if (census_take_moves(measurement->census) && settle_threads(measurement, true))
		return -1;
	return tracer_tend(measurement->tracer);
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

	while (!has_ended(measurement, deadline)) {
		if (measurement->tracer && tend_tracer(measurement))
			return -1;
		census_read_log(census, measurement->run);
		progress_update(progress, census, measurement->run);
		poll(&stop, 1, clock_ms_until(MIN(deadline, clock_now_ns() + tick_ms * NS_PER_MS)));
	}
	return 0;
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
	int status;

	if (begin(measurement))
		return -1;
	progress_start(&progress, measurement->request, run_number);
	if (!stop_requested()) {
		child_release(&measurement->command);
		child_release(&measurement->load);
	}
	status = watch(measurement, &progress);
	census_stop(measurement->census);
	run->duration_ns = clock_now_ns() - progress.started_ns;
	progress_end(&progress);
	if (status || (tracer && (tracer_switch(tracer, false) || tracer_collect(tracer))))
		return -1;
	census_collect(measurement->census, run);
	run->load_status = own_status(&measurement->load);
	run->command_status = own_status(&measurement->command);
	return 0;
}

// Returns whether any process was left. Signal 0 only asks.
static bool signal_started(struct measurement *measurement, int signal)
{
	__u32 previous = 0;

	if (census_scan(measurement->census))
		return false;
	vec_each(thread, &measurement->census->threads) {
		if (was_started_here(measurement, thread) && thread->local_pid != previous)
			kill((pid_t)(previous = thread->local_pid), signal);
	}
	return previous;
}

static void end_started(struct measurement *measurement)
{
	uint64_t deadline = clock_now_ns() + TERMINATION_GRACE_NS;

	for (int signal = SIGTERM; signal_started(measurement, signal) && signal != SIGKILL;) {
		poll(NULL, 0, TICK_MS);
		signal = clock_now_ns() < deadline ? 0 : SIGKILL;
	}
}

int measure_run(struct census *census, struct kernel *kernel, size_t run_number, struct run *run)
{
	struct measurement measurement = {
		.request = census->request, .census = census, .run = run, .survivor = -1
	};
	int status = fork_children(&measurement);

	if (!status && kernel && !(measurement.tracer = tracer_open(kernel, census, run)))
		status = -1;
	if (!status)
		status = measure(&measurement, run_number);
	close_pointee(&measurement.survivor);
	tracer_close(measurement.tracer);
	end_started(&measurement);
	status |= child_close(&measurement.command);
	status |= child_close(&measurement.load);
	return status;
}
