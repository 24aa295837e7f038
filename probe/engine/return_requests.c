#include "engine/return_requests.h"

#include "common/clock.h"
#include "engine/members.h"
#include "engine/unpatch.h"
#include "plan/return_site_plans.h"
#include "target/space.h"

#include <bpf/bpf.h>

// The kernel arms no code that is anonymous, writable or shared.
static struct binary *binary_at(struct watch *watch, const struct return_site_request *request,
				const struct mapping *mapping)
{
	AUTO_CLOSE int fd = mapping && !mapping->is_writable && !mapping->is_shared
				    ? mapping_open((pid_t)request->tid, mapping)
				    : -ENOENT;
	struct binary *binary;

	if (fd < 0 || engine_inode_of(watch->engine, fd) != request->key.inode)
		return NULL;
	if ((binary = catalog_find(watch->catalog, fd)))
		return binary;
	// Under -b, processes that have nothing to do with the trace may map the file, as they do
	// libc.
	if ((binary = catalog_add_caller(watch->catalog, fd, mapping->path)))
		binary->armed.is_on_request = watch_is_for_everyone(watch);
	return binary;
}

static void find_users(struct watch *watch, struct binary *binary, pid_t asker)
{
	pid_list pids = { 0 };

	members_map(watch, asker, binary, 0, GAP_NONE);
	if (!binary->needs_start || watch_is_for_everyone(watch))
		return;
	for (struct process *process = watch->arming.processes; process; process = process->hh.next)
		vec_push(&pids, process->pid);
	vec_each(pid, &pids)
		if (process_may_map(*pid, &binary->numbers))
			members_map(watch, *pid, binary, 0, GAP_NONE);
	vec_free(&pids);
}

static bool arm(struct watch *watch, struct binary *binary, uint64_t offset)
{
	size_t known_count = binary->uprobes.count;

	if (binary->write_state > WRITE_NONE || !return_sites_add_at(binary, offset))
		return false;
	// A jump of --in-process makes way as it does for another tracer's breakpoint.
	for (size_t i = known_count; watch->patches && i < binary->uprobes.count; i++)
		unpatch_take_restriction(
			watch, &(struct restriction){ .offset = binary->uprobes.items[i].offset },
			0);
	return !links_extend(&watch->links, &watch->arming, binary, known_count);
}

static int take_request(void *context, void *data, size_t size)
{
	const struct return_site_request *request = data;
	struct return_request taken = { .key = request->key };
	struct watch *watch = context;
	const struct mapping *mapping;
	struct space space;

	(void)size;
	space_open(&space, (pid_t)request->tid);
	mapping = space_mapping_at(&space, request->address);
	if (!watch->is_finishing && (taken.binary = binary_at(watch, request, mapping))) {
		if (arm(watch, taken.binary, request->address - mapping->start + mapping->offset))
			find_users(watch, taken.binary, (pid_t)request->key.pid);
		else
			taken.is_refused = true;
	}
	vec_push(&watch->return_requests.taken, taken);
	space_close(&space);
	return 0;
}

int return_requests_open(struct watch *watch)
{
	if (!return_site_plans_needed(watch->catalog->plan->questions))
		return 0;
	watch->return_requests.ring = ring_buffer__new(
		engine_map_fd(watch->engine, "return_requests"), take_request, watch, NULL);
	return watch->return_requests.ring ? 0 : diag_errno("cannot map a ring buffer: %m");
}

int return_requests_fd(const struct watch *watch)
{
	return watch->return_requests.ring ? ring_buffer__epoll_fd(watch->return_requests.ring)
					   : -1;
}

bool return_requests_take(struct watch *watch)
{
	return watch->return_requests.ring && ring_buffer__consume(watch->return_requests.ring) > 0;
}

static void answer(struct watch *watch, const struct return_request *request, int answers_fd)
{
	struct binary *binary = request->binary;
	const struct process *process = arming_find(&watch->arming, (pid_t)request->key.pid);
	const struct use *use = process && binary ? arming_find_use(process, &binary->armed) : NULL;
	bool is_armed = !request->is_refused && use && use_is_armed(use);
	struct return_site_key key = request->key;

	if (request->is_refused || (is_armed && !binary->armed.is_on_request))
		key.pid = 0;
	return_sites_answer(binary, watch->catalog, &key, is_armed);
	if (!key.pid || !process_live_thread((pid_t)key.pid))
		bpf_map_delete_elem(answers_fd, &request->key);
}

void return_requests_answer(struct watch *watch)
{
	int answers_fd = engine_map_fd(watch->engine, "return_sites");
	uint64_t pause_ns;

	vec_each(request, &watch->return_requests.taken)
		answer(watch, request, answers_fd);
	watch->return_requests.taken.count = 0;
	// Whatever has delayed this answer may delay the next ones too.
	if (!bpf_map_lookup_elem(answers_fd, RETURN_SITE_PAUSE, &pause_ns) &&
	    pause_ns == PAUSE_UNTIL_ANSWERED)
		bpf_map_update_elem(answers_fd, RETURN_SITE_PAUSE,
				    &(uint64_t){ clock_now_ns() + NS_PER_S }, BPF_ANY);
}

void return_requests_close(struct watch *watch)
{
	ring_buffer__free(watch->return_requests.ring);
	vec_free(&watch->return_requests.taken);
}
