#include "tools/footprint/monitor.h"

#include "common/embed.h"
#include "common/hook.h"
#include "common/loader.h"
#include "common/procfs.h"
#include "tools/footprint/syscall.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

EMBED_FILE(footprint, BUILD_DIR "/bpf/tools/footprint/footprint.bpf.o");

#define CAPABILITIES "CAP_BPF and CAP_PERFMON"

enum { THREADS_PER_READ = 512 };

static uint64_t bit(size_t service)
{
	return 1ULL << service;
}

static int identify_cgroups(struct monitor *monitor)
{
	for (size_t i = 0; i < monitor->request->services.count; i++) {
		const struct service *service = &monitor->request->services.items[i];
		AUTO_CLOSE int folder = -1;
		struct stat status;

		if (service->kind != SERVICE_CGROUP)
			continue;
		folder = cgroup_open(service->target);
		if (folder < 0)
			return folder;
		if (fstat(folder, &status))
			return diag_errno("cannot identify the cgroup %s: %m", service->target);
		monitor->settings.cgroup_ids[i] = status.st_ino;
		monitor->settings.cgroup_count = i + 1;
	}
	return 0;
}

// Returns a bit for each service whose cgroup is the one at `path` or an ancestor of it.
static uint64_t services_around_cgroup(const struct monitor *monitor, const char *path)
{
	int folder = open(path, O_PATH | O_CLOEXEC), parent;
	struct stat status, below = { 0 };
	uint64_t services = 0;

	while (fstat(folder, &status) == 0 && (!below.st_ino || (status.st_dev == below.st_dev &&
								 status.st_ino != below.st_ino))) {
		for (size_t i = 0; i < monitor->settings.cgroup_count; i++)
			services |= monitor->settings.cgroup_ids[i] == status.st_ino ? bit(i) : 0;
		below = status;
		parent = openat(folder, "..", O_PATH | O_CLOEXEC);
		close(folder);
		folder = parent;
	}
	close_pointee(&folder);
	return services;
}

static const struct footprint_thread *find_process(const struct monitor *monitor, pid_t local_pid)
{
	vec_each(thread, &monitor->threads)
		if ((pid_t)thread->local_pid == local_pid)
			return thread;
	return NULL;
}

// Returns a bit for each service whose process is this one or an ancestor of it.
static uint64_t services_around_process(const struct monitor *monitor, pid_t local_pid)
{
	const struct footprint_thread *thread = find_process(monitor, local_pid);
	uint64_t services = 0;

	for (size_t steps = 0; thread && steps < monitor->threads.count; steps++) {
		for (size_t i = 0; i < monitor->request->services.count; i++)
			if (monitor->request->services.items[i].pid == (pid_t)thread->local_pid)
				services |= bit(i);
		thread = lineage_parent(&monitor->threads, thread);
	}
	return services;
}

static int find_service(struct monitor *monitor, size_t index)
{
	const struct service *service = &monitor->request->services.items[index];
	__u64 *services = &monitor->state->services[monitor_tag(index)];

	*services = bit(index);
	if (service->kind == SERVICE_CGROUP)
		*services |= services_around_cgroup(monitor, service->target);
	if (service->kind != SERVICE_PROCESS)
		return 0;
	if (service->pid == getpid() || !monitor_adopt(monitor, service->pid, monitor_tag(index)))
		return diag_error(
			ESRCH,
			"%s=%d: no such process; give the id of a running process, not of one of "
			"its threads ('pgrep -o NAME' finds it)",
			service->name, service->pid);
	*services |= services_around_process(monitor, service->pid);
	return 0;
}

static int find_services(struct monitor *monitor)
{
	int error = monitor_scan(monitor);

	if (error)
		return error;
	monitor_adopt(monitor, getpid(), TAG_SELF);
	for (size_t i = 0; i < monitor->request->services.count; i++)
		if ((error = find_service(monitor, i)))
			return error;
	// A child inherits its parent's tag at the fork, so one that was forked before the parent
	// was tagged has none. Scan again until no such child is left.
	do
		error = monitor_scan(monitor);
	while (!error && lineage_spread_tags(&monitor->threads, monitor->tags));
	return error;
}

// Returns tracefs if the programs are to get records, and otherwise -1.
static int choose_programs(struct bpf_object *object)
{
	static const char *const twins[][2] = { { "on_syscall", "on_syscall_record" },
						{ "on_exec", "on_exec_record" } };
	int tracefs = hook_can_be_preempted() ? hook_open_tracefs() : -1;

	for (size_t i = 0; i < LENGTH(twins) && tracefs >= 0; i++)
		for (int gets_record = 0; gets_record < 2; gets_record++)
			bpf_program__set_autoload(
				bpf_object__find_program_by_name(object, twins[i][gets_record]),
				gets_record);
	return tracefs;
}

static int attach(struct monitor *monitor, int tracefs)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, monitor->object) {
		const char *section = bpf_program__section_name(program);
		int fd = bpf_program__fd(program), link;

		if (!bpf_program__autoload(program))
			continue;
		if (bpf_program__type(program) == BPF_PROG_TYPE_TRACEPOINT)
			link = hook_attach_by_name(fd, tracefs, strchr(section, '/') + 1, 0);
		else if (bpf_program__expected_attach_type(program) == BPF_TRACE_ITER)
			link = monitor->iterator_fd = bpf_link_create(fd, 0, BPF_TRACE_ITER, NULL);
		else
			link = bpf_raw_tracepoint_open(NULL, fd);
		if (link < 0)
			return diag_error(
				-link,
				"cannot attach to %s: %s; it takes Linux 6.1 or later and " CAPABILITIES,
				section, strerror(-link));
		vec_push(&monitor->links, link);
	}
	return 0;
}

static uint64_t count_skips(const struct monitor *monitor)
{
	struct bpf_program *program;
	uint64_t skips = 0;

	bpf_object__for_each_program(program, monitor->object)
		if (bpf_program__autoload(program))
			skips += hook_skips(bpf_program__fd(program));
	return skips;
}

// libbpf maps a BPF object's global data into our memory by itself.
static void keep_globals_from_children(struct bpf_object *object)
{
	struct bpf_map *map;
	size_t size;

	bpf_object__for_each_map(map, object) {
		void *memory = (void *)bpf_map__initial_value(map, &size);

		if (memory)
			madvise(memory, size, MADV_DONTFORK);
	}
}

int monitor_open(struct monitor *monitor, const struct request *request)
{
	struct footprint_threads *threads;
	AUTO_CLOSE int tracefs = -1;
	int error;

	*monitor = (struct monitor){ .request = request,
				     .settings.traces_functions = !request->syscalls_only };
	error = identify_cgroups(monitor);
	if (error)
		return error;
	monitor->object = loader_open(footprint_start, footprint_end);
	if (!monitor->object)
		return -errno;
	tracefs = choose_programs(monitor->object);
	error = loader_load(monitor->object, &monitor->settings, sizeof monitor->settings,
			    CAPABILITIES);
	if (error)
		return error;
	if (!(monitor->state = loader_share(monitor->object, "shared_state")) ||
	    !(threads = loader_share(monitor->object, "shared_threads")))
		return -errno;
	monitor->tags = threads->tags;
	// If a launched command inherited these mappings, its exec would unmap them, and the kernel
	// functions that do so would join its footprint.
	madvise(monitor->state, sizeof *monitor->state, MADV_DONTFORK);
	madvise(threads, sizeof *threads, MADV_DONTFORK);
	keep_globals_from_children(monitor->object);
	return attach(monitor, tracefs) ?: find_services(monitor);
}

void monitor_close(struct monitor *monitor)
{
	vec_each(link, &monitor->links)
		close(*link);
	vec_free(&monitor->links);
	vec_free(&monitor->threads);
	bpf_object__close(monitor->object);
}

int monitor_scan(struct monitor *monitor)
{
	AUTO_CLOSE int listing = bpf_iter_create(monitor->iterator_fd);
	struct footprint_thread batch[THREADS_PER_READ];
	ssize_t size = -1;

	monitor->threads.count = 0;
	while (listing >= 0 && (size = TEMP_FAILURE_RETRY(read(listing, batch, sizeof batch))) > 0)
		for (size_t i = 0; i < size / sizeof *batch; i++)
			vec_push(&monitor->threads, batch[i]);
	if (size < 0)
		return diag_errno("cannot list the machine's threads: %m");
	lineage_sort(&monitor->threads);
	return 0;
}

bool monitor_adopt(struct monitor *monitor, pid_t local_pid, uint8_t tag)
{
	bool found = false;

	vec_each(thread, &monitor->threads) {
		if ((pid_t)thread->local_pid != local_pid)
			continue;
		monitor->tags[thread->tid].tree = monitor->tags[thread->process.pid].tree = tag;
		thread->process.tags.tree = tag;
		found = true;
	}
	return found;
}

bool monitor_store_cgroups(struct monitor *monitor, bool joining)
{
	const __u64 *services = monitor->state->services;
	bool changed = false;

	vec_each(thread, &monitor->threads) {
		uint8_t *stored = &monitor->tags[thread->tid].cgroup,
			tag = thread->process.tags.cgroup;
		bool is_new = *stored & TAG_JOINING || services[tag] & ~services[*stored];

		if (*stored == tag)
			continue;
		*stored = joining && is_new ? tag | TAG_JOINING : tag;
		changed = true;
	}
	return changed;
}

bool monitor_take_moves(struct monitor *monitor)
{
	return __atomic_exchange_n(&monitor->state->threads_moved, 0, __ATOMIC_SEQ_CST);
}

void monitor_start(struct monitor *monitor)
{
	memset(monitor->state->syscalls, 0, sizeof monitor->state->syscalls);
	memset(monitor->state->untraced, 0, sizeof monitor->state->untraced);
	monitor->log_read = monitor->state->log_count;
	monitor->skips = count_skips(monitor);
	__atomic_store_n(&monitor->state->measuring, 1, __ATOMIC_SEQ_CST);
}

void monitor_stop(struct monitor *monitor)
{
	__atomic_store_n(&monitor->state->measuring, 0, __ATOMIC_SEQ_CST);
	monitor->skips = count_skips(monitor) - monitor->skips;
}

static void note_process(const struct monitor *monitor, const struct footprint_process *process,
			 bool is_fork, struct run *run)
{
	for (size_t i = 0; i < monitor->request->services.count; i++)
		if (monitor_is_member(monitor, process->tags, i))
			tree_note(&run->footprints[i].tree, process, is_fork);
}

static void link_parents(const struct monitor *monitor, struct run *run)
{
	for (size_t i = 0; i < monitor->request->services.count; i++)
		tree_link_parents(&run->footprints[i].tree);
}

void monitor_note_threads(const struct monitor *monitor, struct run *run)
{
	vec_each(thread, &monitor->threads)
		note_process(monitor, &thread->process, false, run);
	link_parents(monitor, run);
}

void monitor_read_log(struct monitor *monitor, struct run *run)
{
	struct footprint_state *state = monitor->state;

	for (;; monitor->log_read++) {
		struct footprint_log_entry
			*shared = &state->log[monitor->log_read % FOOTPRINT_LOG_SIZE],
			entry;

		if (__atomic_load_n(&shared->number, __ATOMIC_ACQUIRE) <= monitor->log_read)
			return;
		entry = *shared;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (__atomic_load_n(&state->log_count, __ATOMIC_RELAXED) - monitor->log_read <=
		    FOOTPRINT_LOG_SIZE) {
			note_process(monitor, &entry.process, entry.is_fork, run);
			link_parents(monitor, run);
			continue;
		}
		// BPF has overwritten the entry. Its service is unknown, so all services count the
		// loss.
		for (size_t i = 0; i < monitor->request->services.count; i++)
			run->footprints[i].lost[LOSS_PROCESS_EVENTS]++;
	}
}

static bool is_inside(const struct monitor *monitor, size_t inner, size_t outer)
{
	return monitor->state->services[monitor_tag(inner)] & bit(outer);
}

static bool has_made(const struct monitor *monitor, size_t service, int abi, int number)
{
	for (size_t inner = 0; inner < monitor->request->services.count; inner++)
		if (is_inside(monitor, inner, service) &&
		    monitor->state->syscalls[monitor_tag(inner)][abi][number])
			return true;
	return false;
}

size_t monitor_count_syscalls(const struct monitor *monitor, size_t service)
{
	size_t count = 0;

	for (int abi = 0; abi < ABI_COUNT; abi++)
		for (int number = 0; number < FOOTPRINT_SYSCALL_NUMBERS; number++)
			count += has_made(monitor, service, abi, number);
	return count;
}

// When systemd restarts a service, it makes a new cgroup under the old name. BPF knows a cgroup by
// its id, so it does not follow the new one.
static bool was_replaced(const struct monitor *monitor, size_t index)
{
	const struct service *service = &monitor->request->services.items[index];
	struct stat status;

	return service->kind == SERVICE_CGROUP && stat(service->target, &status) == 0 &&
	       status.st_ino != monitor->settings.cgroup_ids[index];
}

static void collect_service(const struct monitor *monitor, size_t service,
			    struct footprint *footprint)
{
	for (int abi = 0; abi < ABI_COUNT; abi++)
		for (int number = 0; number < FOOTPRINT_SYSCALL_NUMBERS; number++)
			if (has_made(monitor, service, abi, number))
				syscall_add_name(&footprint->lists[LIST_SYSCALLS], abi, number);
	names_sort(&footprint->lists[LIST_SYSCALLS]);
	footprint->lost[LOSS_SKIPPED] = monitor->skips;
	footprint->lost[LOSS_CGROUP] = was_replaced(monitor, service);
	for (size_t inner = 0; inner < monitor->request->services.count; inner++)
		if (is_inside(monitor, inner, service))
			footprint->lost[LOSS_UNTRACED_SYSCALLS] +=
				monitor->state->untraced[monitor_tag(inner)];
}

void monitor_collect(struct monitor *monitor, struct run *run)
{
	monitor_read_log(monitor, run);
	for (size_t i = 0; i < monitor->request->services.count; i++)
		collect_service(monitor, i, &run->footprints[i]);
}
