#include "engine/traps.h"

#include "engine/members.h"
#include "target/liveness.h"

// Where a trap's breakpoint was copied from.
struct origin {
	struct binary *binary;
	const struct marker *marker;
	struct file_numbers file; // as the process has it mapped
	bool is_ours; // else that is another file with the same code, which another tracer has
		      // armed
};

static bool is_copy(const struct mapping *code, const struct file_numbers *file)
{
	return !mapping_may_be_of(code, file) && (!code->inode || strstr(code->path, " (deleted)"));
}

// Once the process has died, all that is left to go by is whether it could have had breakpoints.
static bool may_have_copied(const struct watch *watch, const struct space *space,
			    const struct task_event *event, const struct binary *binary)
{
	const struct process *process = arming_find(&watch->arming, (pid_t)event->pid);
	const struct mapping *code = space_mapping_at(space, event->address);

	if (code)
		return maps_may_have(&space->maps, &binary->numbers) &&
		       is_copy(code, &binary->numbers);
	return binary->armed.state == FILE_GLOBAL || watch->last_exited == (pid_t)event->pid ||
	       (process && arming_find_use(process, &binary->armed));
}

static bool has_marker(int fd, const struct origin *origin)
{
	const struct marker *marker = origin->marker;
	struct code_excerpt code = { 0 };
	struct stat status;

	return !fstat(fd, &status) && status.st_size == origin->binary->status.st_size &&
	       pread(fd, &code, fingerprint_size(marker->offset), (off_t)marker->offset) > 0 &&
	       !memcmp(&code, &marker->code, sizeof code);
}

static bool find_file_with_same_code(const struct space *space, uint64_t address,
				     struct origin *origin)
{
	const struct mapping *code = space_mapping_at(space, address);

	vec_each(mapping, &space->maps.mappings) {
		AUTO_CLOSE int fd = code && maps_has_code_of(&space->maps, mapping)
					    ? mapping_open(space->maps.thread, mapping)
					    : -ENOENT;

		if (fd >= 0 && has_marker(fd, origin)) {
			origin->file = file_numbers_of(fd);
			return is_copy(code, &origin->file);
		}
	}
	return false;
}

// Functions may begin or end alike but for the instruction under the breakpoint. Code is mostly
// copied by whole pages, and else the bytes further on tell the markers apart.
static size_t likeness(const struct space *space, uint64_t address, const struct binary *binary,
		       const struct marker *marker)
{
	enum { COMPARED_BYTES = 256 };
	uint8_t copied[COMPARED_BYTES] = { 0 }, original[COMPARED_BYTES] = { 0 };
	size_t same = 1 + COMPARED_BYTES * !((address - marker->offset) % FINGERPRINT_PAGE);

	space_read(space, address, copied, sizeof copied);
	if (pread(binary->fd, original, sizeof original, (off_t)marker->offset) > 0)
		for (size_t i = 0; i < COMPARED_BYTES; i++)
			same += copied[i] == original[i];
	return same;
}

static const struct marker *find_marker(const struct space *space, const struct task_event *event,
					const struct binary *binary)
{
	const struct marker *best = NULL;
	size_t most = 0;

	vec_each(marker, &binary->markers.sites) {
		size_t score = marker_has_code(&binary->markers, marker, &event->code)
				       ? likeness(space, event->address, binary, marker)
				       : 0;

		if (score > most) {
			most = score;
			best = marker;
		}
	}
	return best;
}

// A program's own breakpoint can be followed by a marker's code too, so the process must map the
// file.
static bool find_origin(const struct watch *watch, const struct space *space,
			const struct task_event *event, bool is_ours, struct origin *origin)
{
	vec_each(binary, &watch->catalog->binaries) {
		*origin = (struct origin){ *binary, find_marker(space, event, *binary),
					   (*binary)->numbers, is_ours };
		if (origin->marker &&
		    (is_ours ? may_have_copied(watch, space, event, *binary)
			     : find_file_with_same_code(space, event->address, origin)))
			return true;
	}
	return false;
}

// Returns whether the marker has its own code again.
static bool repair(const struct space *space, uint64_t address, const struct origin *origin)
{
	const struct markers *markers = &origin->binary->markers;
	bias_list biases = { 0 };

	space_find_loads(space, &origin->file, markers, &biases);
	vec_each(bias, &biases)
		liveness_repair_moved(space, &origin->file, markers, *bias);
	vec_free(&biases);
	return space_remove_breakpoint(space, address, &origin->marker->code);
}

static void open_gap(struct watch *watch, const struct task_event *event, struct binary *binary)
{
	pid_t pid = (pid_t)event->pid;
	struct process *process;
	struct use *use;

	if (!members_include(watch, pid) || binary->armed.state == FILE_RETIRED)
		return;
	members_map(watch, pid, binary, 0, GAP_NONE);
	process = arming_find(&watch->arming, pid);
	use = arming_find_use(process, &binary->armed);
	use->checked_ns = use->checked_ns ?: event->time_ns;
	arming_observe(&watch->arming, process, use, GAP_MOVED);
	use->has_copied_code = true;
}

bool traps_take(struct watch *watch, const struct hold *hold)
{
	const struct task_event *event = &hold->event;
	bool is_found, is_repaired;
	struct origin origin;
	struct space space;

	space_open(&space, (pid_t)event->tid);
	space.hold = hold->is_held ? hold : NULL;
	is_found = find_origin(watch, &space, event, true, &origin) ||
		   (hold->is_held && find_origin(watch, &space, event, false, &origin));
	is_repaired = is_found && !hold->is_held_by_another &&
		      repair(&space, event->address, &origin) && hold->is_held;
	space_close(&space);
	if (!is_found || !origin.is_ours)
		return is_repaired;
	open_gap(watch, event, origin.binary);
	if (is_repaired || hold->is_held_by_another)
		return is_repaired;
	diag_note(
		"process %u (%.16s) got SIGTRAP, and has died of it unless it handles that: it ran a copy of the code of %s, with a breakpoint of ours in it, and could not be held for the repair; that needs CAP_SYS_PTRACE and CAP_SYS_NICE, and usdtprobe not to be stopped",
		event->pid, event->comm, origin.binary->path);
	watch->has_harmed = true;
	return false;
}
