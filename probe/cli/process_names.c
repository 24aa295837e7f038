#include "cli/process_names.h"

#include "bpf/control.h"
#include "common/sink.h"
#include "query/pattern.h"
#include "target/maps.h"
#include "target/survey.h"

#include <limits.h>
#include <stdio.h>

enum { COMM_LENGTH_MAX = COMM_SIZE - 1, PIDS_SHOWN = 100, NAMES_SUGGESTED = 3 };

struct process {
	pid_t pid;
	char *comm;
	bool is_chosen;
	size_t distance; // from a name that matched nothing
};

typedef VEC(struct process) process_list;

static int by_pid(const void *left, const void *right)
{
	return ((const struct process *)left)->pid - ((const struct process *)right)->pid;
}

static struct process *find(const process_list *processes, pid_t pid)
{
	if (!processes->count)
		return NULL;
	return bsearch(&(struct process){ .pid = pid }, processes->items, processes->count,
		       sizeof *processes->items, by_pid);
}

// Whether the process is usdtprobe, or a sudo that has started it.
static bool is_ours(pid_t pid, const char *comm)
{
	if (strcmp(comm, "sudo") != 0)
		return pid == getpid();
	for (pid_t ancestor = getppid(); ancestor; ancestor = process_parent(ancestor))
		if (ancestor == pid)
			return true;
	return false;
}

// /proc lists them in the order of their pids.
static process_list read_processes(void)
{
	process_list processes = { 0 };
	pid_list pids = { 0 };

	procfs_processes(&pids);
	vec_each(pid, &pids) {
		char *comm = survey_comm(*pid);

		if (comm && !is_ours(*pid, comm))
			vec_push(&processes, (struct process){ .pid = *pid, .comm = comm });
		else
			free(comm);
	}
	vec_free(&pids);
	return processes;
}

static bool continues(const char *name, const char *comm)
{
	return strlen(comm) == COMM_LENGTH_MAX && strncmp(name, comm, COMM_LENGTH_MAX) == 0;
}

// The name that the kernel has cut to make the comm, or else the comm; to free. The command line
// has the name of a script or a link, and the executable that of a program that rewrites its title.
static char *whole_name(const struct process *process)
{
	char link[32], program[PATH_MAX] = "", *words, *name = NULL, *deleted;
	size_t size = 0;

	if (strlen(process->comm) < COMM_LENGTH_MAX)
		return xstrdup(process->comm);
	snprintf(link, sizeof link, "/proc/%d/exe", process->pid);
	if (readlink(link, program, sizeof program - 1) > 0 &&
	    (deleted = strstr(program, " (deleted)")))
		*deleted = '\0';
	words = read_process_file(process->pid, "cmdline", &size);
	for (size_t at = 0; at < size && !name; at += strlen(words + at) + 1)
		if (continues(basename(words + at), process->comm))
			name = basename(words + at);
	if (continues(basename(program), process->comm) && (!name || strchr(name, ' ')))
		name = basename(program);
	name = xstrdup(name ?: process->comm);
	free(words);
	return name;
}

static bool has_name(const struct process *process, const char *name)
{
	bool matches = strcmp(process->comm, name) == 0;

	if (!matches && continues(name, process->comm)) {
		char *whole = whole_name(process);

		matches = strcmp(whole, name) == 0;
		free(whole);
	}
	return matches && process_live_thread(process->pid);
}

static int nearest_first(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	return (int)(a->distance - b->distance) ?: strcmp(a->comm, b->comm);
}

static int refuse(process_list *processes, const char *name)
{
	const char *last = name;
	struct sink nearest;
	size_t count = 0;

	vec_each(process, processes) {
		char *whole = whole_name(process);

		free(process->comm);
		process->comm = whole;
		process->distance =
			pattern_distance(&(struct pattern){ .name = (char *)name }, whole);
	}
	if (processes->count)
		qsort(processes->items, processes->count, sizeof *processes->items, nearest_first);
	sink_open_memory(&nearest);
	vec_each(process, processes) {
		if (count == NAMES_SUGGESTED || !strcmp(process->comm, last) ||
		    !strcmp(process->comm, name))
			continue;
		last = process->comm;
		sink_printf(&nearest, "%s%s", count++ ? ", " : " (nearest: ", last);
	}
	diag_note("no process is named '%s'%.*s%s; 'usdtprobe list --all' shows those with probes",
		  name, (int)(nearest.cursor - nearest.start), nearest.start, count ? ")" : "");
	sink_close(&nearest);
	return -1;
}

static bool has_chosen_ancestor(const process_list *processes, pid_t pid)
{
	while ((pid = process_parent(pid))) {
		const struct process *ancestor = find(processes, pid);

		if (ancestor && ancestor->is_chosen)
			return true;
	}
	return false;
}

static bool is_listed(const pid_list *pids, pid_t wanted)
{
	vec_each(pid, pids)
		if (*pid == wanted)
			return true;
	return false;
}

// With -F, a match that descends from another is followed anyway, and so is not listed.
static void add_matches(struct target *target, const process_list *processes, const char *name,
			const pid_list *matches)
{
	size_t listed = 0;
	struct sink text;

	sink_open_memory(&text);
	vec_each(pid, matches) {
		if (target->follows && has_chosen_ancestor(processes, *pid))
			continue;
		if (!is_listed(&target->pids, *pid))
			vec_push(&target->pids, *pid);
		if (listed++ < PIDS_SHOWN)
			sink_printf(&text, "%s%d", listed > 1 ? ", " : ": ", *pid);
	}
	if (listed > PIDS_SHOWN)
		sink_printf(&text, " and %zu more", listed - PIDS_SHOWN);
	if (listed < matches->count)
		sink_printf(&text, "%s %zu that -F follows", listed ? ", and" : ":",
			    matches->count - listed);
	diag_note("'%s' names %zu process%s%.*s", name, matches->count,
		  matches->count == 1 ? "" : "es", (int)(text.cursor - text.start), text.start);
	sink_close(&text);
}

int process_names_resolve(struct target *target)
{
	process_list processes = read_processes();
	pid_list *matches = xcalloc(target->names.count, sizeof *matches);
	int status = 0;

	vec_each(process, &processes)
		process->is_chosen = is_listed(&target->pids, process->pid);
	for (size_t i = 0; i < target->names.count && !status; i++) {
		vec_each(process, &processes) {
			if (has_name(process, target->names.items[i])) {
				process->is_chosen = true;
				vec_push(&matches[i], process->pid);
			}
		}
		if (!matches[i].count)
			status = refuse(&processes, target->names.items[i]);
	}
	target->matched_pids = target->pids.count;
	for (size_t i = 0; i < target->names.count; i++) {
		if (!status)
			add_matches(target, &processes, target->names.items[i], &matches[i]);
		vec_free(&matches[i]);
	}
	target->matched_pids = target->pids.count - target->matched_pids;
	vec_each(process, &processes)
		free(process->comm);
	vec_free(&processes);
	free(matches);
	return status;
}
