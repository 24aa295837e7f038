#include "tools/footprint/census.h"

#include "common/embed.h"
#include "common/loader.h"
#include "common/procfs.h"
#include "tools/footprint/syscall.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

EMBED_FILE(footprint, BUILD_DIR "/bpf/tools/footprint/footprint.bpf.o");

#define CAPABILITIES "CAP_BPF and CAP_PERFMON"

enum { THREADS_PER_READ = 512 };

static uint64_t bit(size_t service)
{
	return 1ULL << service;
}

static int identify_cgroups(struct census *census)
{
	for (size_t i = 0; i < census->request->services.count; i++) {
		const struct service *service = &census->request->services.items[i];
		AUTO_CLOSE int folder = -1;
		struct stat status;

		if (service->kind != SERVICE_CGROUP)
			continue;
		folder = cgroup_open(service->target);
		if (folder < 0)
			return folder;
		if (fstat(folder, &status))
			return diag_errno("cannot identify the cgroup %s: %m", service->target);
		census->settings.cgroup_ids[i] = status.st_ino;
		census->settings.cgroup_count = i + 1;
	}
	return 0;
}

static uint64_t services_around_cgroup(const struct census *census, const char *path)
{
	int folder = open(path, O_PATH | O_CLOEXEC), parent;
	struct stat status, below = { 0 };
	uint64_t services = 0;

	while (fstat(folder, &status) == 0 && (!below.st_ino || (status.st_dev == below.st_dev &&
								 status.st_ino != below.st_ino))) {
		for (size_t i = 0; i < census->settings.cgroup_count; i++)
			services |= census->settings.cgroup_ids[i] == status.st_ino ? bit(i) : 0;
		below = status;
		parent = openat(folder, "..", O_PATH | O_CLOEXEC);
		close(folder);
		folder = parent;
	}
	close_pointee(&folder);
	return services;
}

static const struct footprint_thread *find_process(const struct census *census, pid_t local_pid)
{
	vec_each(thread, &census->threads)
		if ((pid_t)thread->local_pid == local_pid)
			return thread;
	return NULL;
}

static uint64_t services_around_process(const struct census *census, pid_t local_pid)
{
	const struct footprint_thread *thread = find_process(census, local_pid);
	uint64_t services = 0;

	for (size_t steps = 0; thread && steps < census->threads.count; steps++) {
		for (size_t i = 0; i < census->request->services.count; i++)
			if (census->request->services.items[i].pid == (pid_t)thread->local_pid)
				services |= bit(i);
		thread = lineage_parent(&census->threads, thread);
	}
	return services;
}

static int find_service(struct census *census, size_t index)
{
	const struct service *service = &census->request->services.items[index];
	__u64 *services = &census->state->services[census_tag(index)];

	*services = bit(index);
	if (service->kind == SERVICE_CGROUP)
		*services |= services_around_cgroup(census, service->target);
	if (service->kind != SERVICE_PROCESS)
		return 0;
	if (service->pid == getpid() || !census_adopt(census, service->pid, census_tag(index)))
		return diag_error(
			ESRCH,
			"%s=%d: no such process; give the id of a running process, not of one of "
			"its threads ('pgrep -o NAME' finds it)",
			service->name, service->pid);
	*services |= services_around_process(census, service->pid);
	return 0;
}

static int find_services(struct census *census)
{
	int error = census_scan(census);

	if (error)
		return error;
	census_adopt(census, getpid(), TAG_SELF);
	for (size_t i = 0; i < census->request->services.count; i++)
		if ((error = find_service(census, i)))
			return error;
	// A child inherits its parent's tag at the fork, so one that was forked before the parent
	// was tagged has none. Scan again until no such child is left.
	do
		error = census_scan(census);
	while (!error && lineage_spread_tags(&census->threads, census->tags));
	return error;
}

static int attach(struct census *census)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, census->object) {
		struct bpf_link *link = bpf_program__attach(program);

		if (!link)
			return diag_errno(
				"cannot attach to %s: %m; it takes Linux 6.1 or later and " CAPABILITIES,
				bpf_program__section_name(program));
		vec_push(&census->links, link);
		if (bpf_program__expected_attach_type(program) == BPF_TRACE_ITER)
			census->lister = bpf_link__fd(link);
	}
	return 0;
}

// libbpf maps these by itself.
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

int census_open(struct census *census, const struct request *request)
{
	struct footprint_threads *threads;
	int error;

	*census = (struct census){ .request = request,
				   .settings.traces_functions = !request->syscalls_only };
	error = identify_cgroups(census);
	if (error)
		return error;
	census->object = loader_open(footprint_start, footprint_end);
	if (!census->object)
		return -errno;
	error = loader_load(census->object, &census->settings, sizeof census->settings,
			    CAPABILITIES);
	if (error)
		return error;
	if (!(census->state = loader_share(census->object, "shared_state")) ||
	    !(threads = loader_share(census->object, "shared_threads")))
		return -errno;
	census->tags = threads->tags;
	// A launched command would be charged with unmapping them.
	madvise(census->state, sizeof *census->state, MADV_DONTFORK);
	madvise(threads, sizeof *threads, MADV_DONTFORK);
	keep_globals_from_children(census->object);
	return attach(census) ?: find_services(census);
}

void census_close(struct census *census)
{
	vec_each(link, &census->links)
		bpf_link__destroy(*link);
	vec_free(&census->links);
	vec_free(&census->threads);
	bpf_object__close(census->object);
}

int census_scan(struct census *census)
{
	AUTO_CLOSE int listing = bpf_iter_create(census->lister);
	struct footprint_thread batch[THREADS_PER_READ];
	ssize_t size = -1;

	census->threads.count = 0;
	while (listing >= 0 && (size = TEMP_FAILURE_RETRY(read(listing, batch, sizeof batch))) > 0)
		for (size_t i = 0; i < size / sizeof *batch; i++)
			vec_push(&census->threads, batch[i]);
	if (size < 0)
		return diag_errno("cannot list the machine's threads: %m");
	lineage_sort(&census->threads);
	return 0;
}

bool census_adopt(struct census *census, pid_t local_pid, uint8_t tag)
{
	bool found = false;

	vec_each(thread, &census->threads) {
		if ((pid_t)thread->local_pid != local_pid)
			continue;
		census->tags[thread->tid].tree = census->tags[thread->process.pid].tree = tag;
		thread->process.tags.tree = tag;
		found = true;
	}
	return found;
}

bool census_store_cgroups(struct census *census, bool joining)
{
	const __u64 *services = census->state->services;
	bool changed = false;

	vec_each(thread, &census->threads) {
		uint8_t *stored = &census->tags[thread->tid].cgroup,
			tag = thread->process.tags.cgroup;
		bool is_new = *stored & TAG_JOINING || services[tag] & ~services[*stored];

		if (*stored == tag)
			continue;
		*stored = joining && is_new ? tag | TAG_JOINING : tag;
		changed = true;
	}
	return changed;
}

bool census_take_moves(struct census *census)
{
	return __atomic_exchange_n(&census->state->threads_moved, 0, __ATOMIC_SEQ_CST);
}

void census_start(struct census *census)
{
	memset(census->state->syscalls, 0, sizeof census->state->syscalls);
	memset(census->state->untraced, 0, sizeof census->state->untraced);
	census->log_read = census->state->log_count;
	__atomic_store_n(&census->state->measuring, 1, __ATOMIC_SEQ_CST);
}

void census_stop(struct census *census)
{
	__atomic_store_n(&census->state->measuring, 0, __ATOMIC_SEQ_CST);
}

static void note_process(const struct census *census, const struct footprint_process *process,
			 bool is_birth, struct run *run)
{
	for (size_t i = 0; i < census->request->services.count; i++)
		if (census_is_member(census, process->tags, i))
			tree_note(&run->footprints[i].tree, process, is_birth);
}

static void place_processes(const struct census *census, struct run *run)
{
	for (size_t i = 0; i < census->request->services.count; i++)
		tree_place(&run->footprints[i].tree);
}

void census_note_threads(const struct census *census, struct run *run)
{
	vec_each(thread, &census->threads)
		note_process(census, &thread->process, false, run);
	place_processes(census, run);
}

void census_read_log(struct census *census, struct run *run)
{
	struct footprint_state *state = census->state;

	for (;; census->log_read++) {
		struct footprint_log_entry
			*slot = &state->log[census->log_read % FOOTPRINT_LOG_SIZE],
			entry;

		if (__atomic_load_n(&slot->number, __ATOMIC_ACQUIRE) <= census->log_read)
			return;
		entry = *slot;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (__atomic_load_n(&state->log_count, __ATOMIC_RELAXED) - census->log_read <=
		    FOOTPRINT_LOG_SIZE) {
			note_process(census, &entry.process, entry.is_birth, run);
			place_processes(census, run);
			continue;
		}
		// Overwritten, and with it whose it was.
		for (size_t i = 0; i < census->request->services.count; i++)
			run->footprints[i].lost[LOSS_PROCESS_EVENTS]++;
	}
}

static bool is_inside(const struct census *census, size_t inner, size_t outer)
{
	return census->state->services[census_tag(inner)] & bit(outer);
}

static bool has_made(const struct census *census, size_t service, int abi, int slot)
{
	for (size_t inner = 0; inner < census->request->services.count; inner++)
		if (is_inside(census, inner, service) &&
		    census->state->syscalls[census_tag(inner)][abi][slot])
			return true;
	return false;
}

size_t census_count_syscalls(const struct census *census, size_t service)
{
	size_t count = 0;

	for (int abi = 0; abi < ABI_COUNT; abi++)
		for (int slot = 0; slot < FOOTPRINT_SYSCALL_SLOTS; slot++)
			count += has_made(census, service, abi, slot);
	return count;
}

// As when systemd restarts a service: the folder has the old name, but is another cgroup.
static bool was_replaced(const struct census *census, size_t index)
{
	const struct service *service = &census->request->services.items[index];
	struct stat status;

	return service->kind == SERVICE_CGROUP && stat(service->target, &status) == 0 &&
	       status.st_ino != census->settings.cgroup_ids[index];
}

static void collect_service(const struct census *census, size_t service,
			    struct footprint *footprint)
{
	for (int abi = 0; abi < ABI_COUNT; abi++)
		for (int slot = 0; slot < FOOTPRINT_SYSCALL_SLOTS; slot++)
			if (has_made(census, service, abi, slot))
				syscall_add_name(&footprint->lists[LIST_SYSCALLS], abi, slot);
	names_sort(&footprint->lists[LIST_SYSCALLS]);
	footprint->lost[LOSS_CGROUP] = was_replaced(census, service);
	for (size_t inner = 0; inner < census->request->services.count; inner++)
		if (is_inside(census, inner, service))
			footprint->lost[LOSS_UNTRACED_SYSCALLS] +=
				census->state->untraced[census_tag(inner)];
}

void census_collect(struct census *census, struct run *run)
{
	census_read_log(census, run);
	for (size_t i = 0; i < census->request->services.count; i++)
		collect_service(census, i, &run->footprints[i]);
}
