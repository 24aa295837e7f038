#include "tools/footprint/tracer.h"

#include "common/clock.h"
#include "tools/footprint/reader.h"

#include <sys/resource.h>
#include <sys/stat.h>

enum { BUFFER_KB_MOST = 16 << 10, BUFFER_KB_LEAST = 2 << 10, ALL_BUFFERS_KB = 512 << 10 };
// Muting makes the kernel walk all of its functions, which costs about as much as this many
// records.
enum { REPEATS_WORTH_MUTING = 20000, PATIENCE_S_MOST = 60 };
#define INITIAL_PID_NAMESPACE 0xeffffffcU

struct muting {
	name_list done, due; // the functions that are muted, and those that are yet to be
	uint64_t repeats;    // records of functions that were seen before, since the last muting
	// With few repeats, muting waits for `patience_ns` after the last one. That doubles each
	// time.
	uint64_t last_ns, patience_ns;
};

struct tracer {
	struct kernel *kernel;
	const struct monitor *monitor;
	struct run *run;
	size_t service_count;
	struct instance *instances; // by service
	struct muting *mutings;	    // by service
	struct readers *readers;
	struct rlimit open_files; // the original limit, for the next launched command
};

static size_t choose_buffer_kb(const struct request *request)
{
	size_t share = ALL_BUFFERS_KB / (request->services.count * sysconf(_SC_NPROCESSORS_ONLN));

	return request->buffer_kb ? request->buffer_kb
				  : MAX(MIN(share, BUFFER_KB_MOST), BUFFER_KB_LEAST);
}

// ftrace has to be told of each thread, and a cgroup may hold some that cannot be seen from here.
static int check_cgroups_visible(const struct monitor *monitor)
{
	struct stat status;

	if (monitor->settings.cgroup_count && stat("/proc/self/ns/pid", &status) == 0 &&
	    status.st_ino != INITIAL_PID_NAMESPACE)
		return diag_error(
			EOPNOTSUPP,
			"tracing a cgroup's functions takes the host's pid namespace; use "
			"hostPID or --pid=host, name the service by PID, or use --syscalls");
	return 0;
}

static int start(struct tracer *tracer)
{
	size_t buffer_kb = choose_buffer_kb(tracer->monitor->request);
	int error;

	instances_sweep();
	error = check_cgroups_visible(tracer->monitor);
	for (size_t i = 0; i < tracer->service_count && !error; i++)
		error = instance_create(&tracer->instances[i], i, buffer_kb);
	// The tracer is set first, because the kernel refuses to change it once a buffer is open.
	for (size_t i = 0; i < tracer->service_count && !error; i++)
		error = instance_begin_tracer(&tracer->instances[i]);
	return error
		       ?: readers_start(&tracer->readers, tracer->instances, tracer->monitor,
					&tracer->kernel->filter, buffer_kb);
}

int tracer_open(struct tracer **opened, struct kernel *kernel, const struct monitor *monitor,
		struct run *run)
{
	struct tracer *tracer = xcalloc(1, sizeof *tracer);
	size_t count = monitor->request->services.count;

	*tracer = (struct tracer){ .kernel = kernel,
				   .monitor = monitor,
				   .run = run,
				   .service_count = count,
				   .instances = xcalloc(count, sizeof *tracer->instances),
				   .mutings = xcalloc(count, sizeof *tracer->mutings) };
	getrlimit(RLIMIT_NOFILE, &tracer->open_files);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ tracer->open_files.rlim_max, tracer->open_files.rlim_max });
	*opened = tracer;
	return start(tracer);
}

int tracer_add_threads(struct tracer *tracer)
{
	pid_list threads = { 0 };
	int total = 0;

	for (size_t i = 0; i < tracer->service_count && total >= 0; i++) {
		int added;

		threads.count = 0;
		vec_each(thread, &tracer->monitor->threads)
			if (monitor_is_member(tracer->monitor, thread->process.tags, i))
				vec_push(&threads, (pid_t)thread->tid);
		added = instance_add_threads(&tracer->instances[i], &threads);
		total = added < 0 ? added : total + added;
	}
	vec_free(&threads);
	return total;
}

void tracer_catch_up(struct tracer *tracer)
{
	readers_catch_up(tracer->readers);
}

int tracer_switch(struct tracer *tracer, bool on)
{
	int error = 0;

	for (size_t i = 0; i < tracer->service_count && !error; i++) {
		tracer->mutings[i].last_ns = clock_now_ns();
		tracer->mutings[i].patience_ns = NS_PER_S;
		error = instance_switch(&tracer->instances[i], on);
	}
	return error;
}

static void name_functions(const struct symbols *symbols, const address_list *addresses,
			   struct muting *muting, struct footprint *footprint)
{
	name_list fresh = { 0 };

	vec_each(address, addresses) {
		const struct symbol *symbol = symbols_entered_at(symbols, *address);

		if (!symbol) {
			footprint->lost[LOSS_FUNCTIONS]++;
		} else if (!names_contain(&muting->done, symbol->name) &&
			   !names_contain(&muting->due, symbol->name)) {
			names_add(&fresh, symbol->name);
		}
	}
	if (!fresh.count)
		return;
	names_add_all(&muting->due, &fresh);
	vec_each(name, &fresh)
		if (!call_filter_is_foreign_name(*name))
			names_add(&footprint->lists[LIST_FUNCTIONS], *name);
	names_sort(&footprint->lists[LIST_FUNCTIONS]);
	names_free(&fresh);
}

static int take_functions(struct tracer *tracer, size_t service)
{
	struct muting *muting = &tracer->mutings[service];
	address_list addresses = { 0 };
	const struct symbols *symbols;
	int error;

	muting->repeats += readers_take(tracer->readers, service, &addresses);
	if (!addresses.count)
		return 0;
	error = kernel_symbols(tracer->kernel, &symbols);
	if (!error)
		name_functions(symbols, &addresses, muting, &tracer->run->footprints[service]);
	vec_free(&addresses);
	return error;
}

// Functions are given to ftrace by number, because for each name it would look up the names of all
// the kernel's functions.
static int mute(struct tracer *tracer, size_t service)
{
	struct muting *muting = &tracer->mutings[service];
	const struct symbols *symbols;
	struct sink numbers;
	size_t count;
	int error = kernel_symbols(tracer->kernel, &symbols);

	if (error)
		return error;
	sink_open_memory(&numbers);
	vec_each(name, &muting->due)
		for (const struct traceable *function = symbols_named(symbols, *name, &count);
		     count; count--)
			sink_printf(&numbers, "%zu\n", function++->number);
	error = instance_mute(&tracer->instances[service], sink_string(&numbers));
	sink_close(&numbers);
	names_add_all(&muting->done, &muting->due);
	names_free(&muting->due);
	muting->repeats = 0;
	muting->patience_ns = MIN(2 * muting->patience_ns, PATIENCE_S_MOST * NS_PER_S);
	muting->last_ns = clock_now_ns();
	return error;
}

static bool is_muting_due(const struct muting *muting)
{
	return muting->due.count && muting->repeats &&
	       (muting->repeats >= REPEATS_WORTH_MUTING ||
		clock_now_ns() - muting->last_ns >= muting->patience_ns);
}

int tracer_update(struct tracer *tracer)
{
	int error = 0;

	for (size_t i = 0; i < tracer->service_count && !error; i++) {
		error = take_functions(tracer, i);
		if (!error && is_muting_due(&tracer->mutings[i]))
			error = mute(tracer, i);
	}
	return error;
}

// If a module is unloaded just as we mute, the numbers of later functions shift and the wrong ones
// are muted. The service may have entered those unseen, so they count as lost.
static int count_wrongly_muted(struct tracer *tracer, size_t service)
{
	name_list muted = { 0 };
	int error = tracer->mutings[service].done.count
			    ? instance_read_muted(&tracer->instances[service], &muted)
			    : 0;

	vec_each(name, &muted)
		tracer->run->footprints[service].lost[LOSS_FUNCTIONS] +=
			!names_contain(&tracer->mutings[service].done, *name);
	names_free(&muted);
	return error;
}

int tracer_collect(struct tracer *tracer)
{
	int error = 0;

	readers_catch_up(tracer->readers);
	for (size_t i = 0; i < tracer->service_count && !error; i++) {
		uint64_t *lost = &tracer->run->footprints[i].lost[LOSS_RECORDS];

		error = take_functions(tracer, i) ?: count_wrongly_muted(tracer, i);
		error = error ?: readers_count_lost(tracer->readers, i, lost);
	}
	return error;
}

void tracer_close(struct tracer *tracer)
{
	if (!tracer)
		return;
	readers_stop(tracer->readers);
	for (size_t i = 0; i < tracer->service_count; i++) {
		instance_destroy(&tracer->instances[i]);
		names_free(&tracer->mutings[i].done);
		names_free(&tracer->mutings[i].due);
	}
	setrlimit(RLIMIT_NOFILE, &tracer->open_files);
	free(tracer->instances);
	free(tracer->mutings);
	free(tracer);
}
