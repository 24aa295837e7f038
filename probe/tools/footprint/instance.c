#include "tools/footprint/instance.h"

#include "bpf/tools/footprint/footprint.h"
#include "common/clock.h"
#include "common/text.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>

#define NAME_PREFIX "kfootprint-"

// Without this lock, another run's instances_sweep could remove an instance that we have made but
// not yet opened.
static int lock_instances(void)
{
	int folder = tracefs_instance_file_open(NULL, "instances", O_RDONLY | O_CLOEXEC);

	TEMP_FAILURE_RETRY(flock(folder, LOCK_EX));
	return folder;
}

void instances_sweep(void)
{
	AUTO_CLOSE int folder = lock_instances();
	char **names = tracefs_instances("^" NAME_PREFIX "[0-9a-f]*-[0-9]*$");

	// The kernel refuses while a live run has a file of it open.
	for (char **name = names; name && *name; name++)
		if (unlinkat(folder, *name, AT_REMOVEDIR) == 0)
			diag_note("removed the ftrace instance %s, which a killed run had left",
				  *name);
	tracefs_list_free(names);
}

static int refuse(const char *action, const char *file)
{
	return diag_errno(
		"cannot %s ftrace's %s: %m; --syscalls measures system calls without ftrace",
		action, file);
}

// Some ftrace files take only one word from each write, so this loops. They apply all the words
// when they are closed.
static int append(struct instance *instance, const char *file, const char *text, size_t size)
{
	AUTO_CLOSE int fd =
		tracefs_instance_file_open(instance->handle, file, O_WRONLY | O_APPEND | O_CLOEXEC);

	for (ssize_t step; size; text += step, size -= step)
		if (fd < 0 || (step = TEMP_FAILURE_RETRY(write(fd, text, size))) <= 0)
			return refuse("write", file);
	return 0;
}

static int set(struct instance *instance, const char *file, const char *value)
{
	return append(instance, file, value, strlen(value));
}

static int set_number(struct instance *instance, const char *file, uint64_t value)
{
	char text[TEXT_NUMBER_MAX];

	return append(instance, file, text, text_u64(text, value) - text);
}

static int make_folder(struct instance *instance, size_t service)
{
	char name[64];

	snprintf(name, sizeof name, NAME_PREFIX "%" PRIx64 "-%zu", clock_read_ns(CLOCK_REALTIME),
		 service);
	instance->handle = tracefs_instance_create(name);
	if (!instance->handle)
		return refuse("add to", "instances");
	// Should kfootprint be killed, closing this file also stops the recording and frees the
	// buffer.
	instance->free_buffer_fd =
		tracefs_instance_file_open(instance->handle, "free_buffer", O_WRONLY | O_CLOEXEC);
	return instance->free_buffer_fd < 0 ? refuse("open", "free_buffer") : 0;
}

int instance_create(struct instance *instance, size_t service, size_t buffer_kb)
{
	// A new instance copies the global options, which another user may have changed.
	static const char *const options[] = { "function-fork", "disable_on_free", "nooverwrite",
					       "nostacktrace", "nouserstacktrace" };
	int lock, error;

	*instance = (struct instance){ .free_buffer_fd = -1 };
	lock = lock_instances();
	error = make_folder(instance, service);
	close_pointee(&lock);
	error = error ?: instance_switch(instance, false);
	for (size_t i = 0; i < LENGTH(options) && !error; i++)
		error = set(instance, "trace_options", options[i]);
	if (error)
		return error;
	if (tracefs_instance_set_buffer_size(instance->handle, buffer_kb, -1))
		return diag_errno(
			"cannot have ftrace buffers of %zu KB: %m; ask for less with --buffer-kb",
			buffer_kb);
	// An empty list would mean every thread, so it starts with an id that none can have.
	return set_number(instance, "set_ftrace_pid", FOOTPRINT_THREAD_IDS);
}

int instance_begin_tracer(struct instance *instance)
{
	return set(instance, "current_tracer", "function");
}

int instance_switch(struct instance *instance, bool on)
{
	return set_number(instance, "tracing_on", on);
}

static int by_id(const void *left, const void *right)
{
	return *(const pid_t *)left - *(const pid_t *)right;
}

// The kernel lists the ids in rising order, so the result can be searched with bsearch.
static int read_threads(struct instance *instance, pid_list *threads)
{
	char *text = tracefs_instance_file_read(instance->handle, "set_ftrace_pid", NULL),
	     *rest = text;

	if (!text)
		return refuse("read", "set_ftrace_pid");
	for (pid_t id; (id = (pid_t)strtol(rest, &rest, 10));)
		vec_push(threads, id);
	free(text);
	return 0;
}

int instance_add_threads(struct instance *instance, const pid_list *threads)
{
	pid_list known = { 0 };
	char *text, *end;
	int added = 0, error = read_threads(instance, &known);

	if (error)
		return error;
	text = end = xcalloc(threads->count + 1, TEXT_NUMBER_MAX);
	vec_each(thread, threads) {
		if (known.count && bsearch(thread, known.items, known.count, sizeof *thread, by_id))
			continue;
		end = text_u64(text_literal(end, " "), *thread);
		added++;
	}
	if (added)
		error = append(instance, "set_ftrace_pid", text, end - text);
	free(text);
	vec_free(&known);
	return error ?: added;
}

int instance_mute(struct instance *instance, const char *numbers)
{
	return set(instance, "set_ftrace_notrace", numbers);
}

int instance_read_muted(struct instance *instance, name_list *names)
{
	char *path = tracefs_instance_get_file(instance->handle, "set_ftrace_notrace");
	size_t size;
	char *text = path ? read_file_at(AT_FDCWD, path, &size) : NULL;
	struct diag_message why;
	int error = text ? 0 : refuse("read", "set_ftrace_notrace");

	if (text && (error = diag_captured(&why, names_parse(names, text, size))))
		diag_note("cannot read ftrace's set_ftrace_notrace: %s", why.text);
	free(text);
	tracefs_put_tracing_file(path);
	return error;
}

int instance_count_lost(const struct instance *instance, int cpu, uint64_t *lost)
{
	static const char *const labels[] = { "\noverrun:", "\ncommit overrun:",
					      "\ndropped events:" };
	char file[48], *stats;

	snprintf(file, sizeof file, "per_cpu/cpu%d/stats", cpu);
	stats = tracefs_instance_file_read(instance->handle, file, NULL);
	if (!stats)
		return refuse("read", file);
	for (size_t i = 0; i < LENGTH(labels); i++) {
		const char *line = strstr(stats, labels[i]);

		*lost += line ? strtoull(line + strlen(labels[i]), NULL, 10) : 0;
	}
	free(stats);
	return 0;
}

void instance_destroy(struct instance *instance)
{
	int lock;

	if (!instance->handle)
		return;
	lock = lock_instances();
	close_pointee(&instance->free_buffer_fd);
	if (tracefs_instance_destroy(instance->handle)) {
		int error = errno;

		// Another process has one of its files open. Stop the tracer, so that the instance
		// costs nothing until the next run removes it.
		set(instance, "current_tracer", "nop");
		diag_note("cannot remove the ftrace instance %s: %s; the next run will",
			  tracefs_instance_get_name(instance->handle), strerror(error));
	}
	close_pointee(&lock);
	tracefs_instance_free(instance->handle);
	instance->handle = NULL;
}
