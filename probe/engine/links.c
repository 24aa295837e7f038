#include "engine/links.h"

#include "common/clock.h"
#include "common/hash.h"

#include <bpf/bpf.h>
#include <errno.h>

// What the hooks' map of armed files has.
struct file_entry {
	uint32_t inode_number, flags, new_flags;
	bool is_published, is_wanted;
	UT_hash_handle hh;
};

static void explain_refusal(const struct binary *binary, int error)
{
	if (error == -EACCES || error == -EPERM)
		diag_note("not permitted to arm %s; run with sudo ('usdtprobe doctor' says more)",
			  binary->path);
	else if (error == -EINVAL)
		diag_note(
			"cannot arm %s: another tracer may hold one of these probes with a different semaphore; stop it first",
			binary->path);
	else if (error == -ENOSPC)
		diag_note(
			"cannot arm %s: the probe sites would need more than %d steps in all; name fewer probes or simplify the expressions",
			binary->path, STEPS_MAX);
	else
		diag_note("cannot arm %s: %s%s", binary->path, strerror(-error),
			  error == -EMFILE   ? "; raise 'ulimit -Hn', or name fewer probes"
			  : error == -ENOMEM ? "; raise the memory limit, or name fewer probes"
					     : "");
}

static void add_fingerprints(struct engine *engine, const struct code_excerpt *code)
{
	uint32_t fingerprint = FINGERPRINT_START;

	engine_add_fingerprint(engine, fingerprint);
	for (size_t i = 1; i < FINGERPRINT_UNITS; i++)
		engine_add_fingerprint(engine,
				       fingerprint = fingerprint_add(fingerprint, code->units[i]));
}

static void add_markers(struct engine *engine, const struct binary *binary)
{
	vec_each(marker, &binary->markers.sites)
		add_fingerprints(engine, &marker->code);
}

static int install(struct links *links, struct binary *binary)
{
	if (binary->installed.count)
		return 0;
	add_markers(links->engine, binary);
	return engine_install(links->engine, links->catalog->plan, &binary->steps,
			      &binary->installed);
}

// Arms the uprobes from the index `first` on.
static int attach_from(struct links *links, struct binary *binary, size_t first, pid_t pid,
		       uint32_t tag, fd_list *made)
{
	size_t count = binary->uprobes.count - first;
	struct uprobe_site *sites;
	int error;

	// A link through the overlay would put the old file's breakpoints into the new one.
	if (!catalog_can_reach(links->catalog, binary, pid))
		return -ESTALE;
	if (!count)
		return 0;
	if ((error = install(links, binary)))
		return error;
	sites = xmemdup(binary->uprobes.items + first, count * sizeof *sites);
	for (size_t i = 0; i < count; i++)
		sites[i].cookie = COOKIE(binary->installed.first + sites[i].cookie, tag);
	error = uprobe_attach(links->engine->programs.on_probe, binary->fd, pid, sites, count,
			      made);
	free(sites);
	return error;
}

static int attach(void *context, struct armed_file *file, pid_t pid, fd_list *made)
{
	struct binary *binary = binary_of(file);
	struct links *links = context;
	int error;

	links->before_link(links->context, binary, pid);
	error = attach_from(links, binary, 0, pid, LINK_TAG(pid, file->generation), made);
	// A file that is being written is about to be read again.
	if (!error || error == -ESRCH || error == -ESTALE ||
	    (error != -ENOSPC && !binary->has_lease && binary_has_changed(binary)))
		return error == -ESTALE ? error : 0;
	if (!links->has_failed)
		explain_refusal(binary, error);
	links->has_failed = true;
	return error;
}

static void close_later(void *context, struct armed_file *file, fd_list *made)
{
	closer_add(&((struct links *)context)->closer, made, file);
}

static void close_now(void *context, fd_list *made)
{
	(void)context;
	uprobe_detach(made);
}

// Each overlap has a number of its own, so that the handler ignores its notes from earlier ones.
static void set_overlap(void *context, bool is_overlapping)
{
	struct links *links = context;

	__atomic_store_n(&links->engine->control->scope.overlap,
			 is_overlapping ? ++links->overlap_count : 0, __ATOMIC_SEQ_CST);
}

static void set_linked(void *context, pid_t pid, bool has_own_links)
{
	engine_set_pid(((struct links *)context)->engine, PID_SET_LINKED, pid, has_own_links);
}

static void report_gap(void *context, struct armed_file *file, pid_t pid, enum gap_reason reason,
		       uint64_t since_ns, uint64_t until_ns)
{
	gaps_add(((struct links *)context)->gaps, binary_of(file)->path, pid, reason, since_ns,
		 until_ns);
}

static uint64_t now_ns(void *context)
{
	(void)context;
	return clock_now_ns();
}

const struct arming_ops links_ops = { .attach = attach,
				      .close = close_later,
				      .close_now = close_now,
				      .set_overlap = set_overlap,
				      .set_linked = set_linked,
				      .report_gap = report_gap,
				      .now_ns = now_ns };

void links_refresh(struct links *links, struct binary *binary, pid_t pid)
{
	fd_list made = { 0 };

	if (attach_from(links, binary, 0, pid, SILENT_LINK_TAG, &made) || !made.count)
		return;
	binary->armed.closing_count++;
	closer_add(&links->closer, &made, &binary->armed);
}

int links_extend(struct links *links, struct arming *arming, struct binary *binary,
		 size_t old_count)
{
	struct armed_file *file = &binary->armed;
	int error = 0;

	if (binary->uprobes.count == old_count)
		return 0;
	add_markers(links->engine, binary);
	if (file->state == FILE_GLOBAL || file->state == FILE_SPLITTING)
		error = attach_from(links, binary, old_count, 0, LINK_TAG(0, file->generation),
				    &file->links);
	for (struct process *process = arming->processes; process && !error;
	     process = process->hh.next) {
		struct use *use = arming_find_use(process, file);

		if (use && use->state == USE_OWN_LINK)
			error = attach_from(links, binary, old_count, process->pid,
					    LINK_TAG(process->pid, file->generation), &use->links);
		error = error == -ESRCH ? 0 : error;
	}
	if (error)
		binary->uprobes.count = old_count;
	file->site_count = binary->uprobes.count;
	return error;
}

static uint32_t flags_of(const struct binary *binary, bool is_for_everyone)
{
	const struct armed_file *file = &binary->armed;
	bool is_global = file->state == FILE_GLOBAL || file->is_overlapping;

	if (!is_for_everyone || file->is_on_request)
		return !is_global ? 0
				  : FILE_HOLDS_READERS |
					    (file->is_forced_global ? 0 : FILE_HOLDS_LOADERS);
	return FILE_HOLDS_READERS |
	       (file->needs_look_at_load || binary->write_state > WRITE_NONE ? FILE_HOLDS_LOADERS
									     : 0);
}

static void want_entry(struct links *links, uint32_t inode_number, uint32_t flags)
{
	struct file_entry *entry;

	HASH_FIND_INT(links->file_entries, &inode_number, entry);
	if (!entry) {
		entry = xcalloc(1, sizeof *entry);
		entry->inode_number = inode_number;
		HASH_ADD_INT(links->file_entries, inode_number, entry);
	}
	entry->new_flags |= flags;
	entry->is_wanted = true;
}

void links_publish_files(struct links *links, bool is_for_everyone)
{
	struct file_entry *entry, *next;

	vec_each(binary, &links->catalog->binaries) {
		want_entry(links, (*binary)->numbers.stat_inode,
			   flags_of(*binary, is_for_everyone));
		want_entry(links, (*binary)->numbers.mapped_inode,
			   flags_of(*binary, is_for_everyone));
	}
	HASH_ITER(hh, links->file_entries, entry, next) {
		if (!entry->is_wanted) {
			bpf_map_delete_elem(engine_map_fd(links->engine, "armed_files"),
					    &entry->inode_number);
			HASH_DEL(links->file_entries, entry); // NOLINT(clang-analyzer-unix.Malloc)
			free(entry);
			continue;
		}
		if (!entry->is_published || entry->flags != entry->new_flags)
			bpf_map_update_elem(engine_map_fd(links->engine, "armed_files"),
					    &entry->inode_number, &entry->new_flags, BPF_ANY);
		entry->flags = entry->new_flags;
		entry->new_flags = 0;
		entry->is_published = true;
		entry->is_wanted = false;
	}
}

void links_free(struct links *links)
{
	HASH_FREE_ALL(links->file_entries, free);
	close_pointee(&links->closer.fd);
}
