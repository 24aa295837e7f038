#include "stack/jit.h"

#include "common/clock.h"
#include "common/procfs.h"

#include <fcntl.h>
#include <stdio.h>

enum { MAP_BYTES_MAX = 256 << 20 };
// The process's start and a file's time are both rounded.
enum { CLOCK_SLACK_S = 2 };

// perf says "//anon" where /proc says nothing.
bool jit_may_own(const char *path)
{
	static const char *const starts[] = { "//anon", "[anon", "/memfd:", "/dev/zero",
					      "/anon_hugepage" };

	for (size_t i = 0; i < LENGTH(starts); i++)
		if (strncmp(path, starts[i], strlen(starts[i])) == 0)
			return true;
	return !*path;
}

// The last number on a line of /proc/PID/status; or 0.
static unsigned long last_number(const char *status, const char *label)
{
	const char *line = status ? strstr(status, label) : NULL;
	const char *tab = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;

	return tab ? strtoul(tab, NULL, 10) : 0;
}

// By the wall clock; 0 if it is gone.
static time_t start_of(pid_t pid)
{
	char *stat = read_process_file(pid, "stat", NULL), *end = stat ? strrchr(stat, ')') : NULL;
	unsigned long long ticks;

	// The start is the 22nd field, and the name the second.
	for (int field = 2; end && field < 22; field++)
		end = strchr(end + 1, ' ');
	ticks = end ? strtoull(end, NULL, 10) : 0;
	free(stat);
	return ticks ? (time_t)((clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME)) /
					NS_PER_S +
				ticks / sysconf(_SC_CLK_TCK))
		     : 0;
}

static int open_in(pid_t thread, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
	return open(path, flags | O_CLOEXEC);
}

// The folder is opened now, as a container's mounts go when its last process does. The ids that are
// last on their lines are the pid in its own namespace, and the user that makes its files.
struct jit *jit_new(pid_t pid, pid_t thread, uint64_t time_ns)
{
	char *status = read_process_file(thread, "status", NULL);
	struct jit *jit = xcalloc(1, sizeof *jit);

	*jit = (struct jit){
		.users = 1,
		.since_ns = time_ns,
		.pid = pid,
		.memory = open_in(thread, "mem", O_RDONLY),
		.map = { .folder = open_in(thread, "root/tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW),
			 .pid = (pid_t)last_number(status, "\nNStgid:") ?: pid,
			 .owner = last_number(status, "\nUid:"),
			 .born = start_of(pid) - CLOCK_SLACK_S,
			 .bytes_max = MAP_BYTES_MAX },
	};
	free(status);
	return jit;
}

void jit_release(struct jit *jit)
{
	if (!jit || --jit->users)
		return;
	hotspot_free(jit->jvm);
	perf_map_free(&jit->map);
	close_pointee(&jit->memory);
	free(jit);
}

void jit_set_jvm(struct jit *jit, struct module_image *library, uint64_t bias)
{
	jit->is_jvm = true;
	jit->jvm = hotspot_open(jit->memory, library, bias);
}

// New code may lie where older code did, so the file is looked at even for a known address.
const char *jit_name(struct jit *jit, struct jit_context *context, uint64_t address,
		     uint64_t time_ns)
{
	if (time_ns >= jit->updated_ns) {
		jit->updated_ns = clock_now_ns();
		perf_map_update(&jit->map);
	}
	return perf_map_find(&jit->map, context->names, address);
}

// Reading the memory of a process that is gone gives no error, but an end of file.
static bool has_exited(const struct jit *jit)
{
	return pread(jit->memory, &(char){ 0 }, 1, 0) == 0;
}

static const char *advice_for(const struct jit *jit)
{
	if (!jit->is_jvm)
		return "have its runtime write that file, as node does with --perf-basic-prof, and Python with -X perf";
	if (jit->has_exited)
		return "the JVM has exited, and can no longer be asked; keep it running a moment longer, or give java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
	if (jit->memory < 0)
		return "the JVM's memory cannot be read either; run with sudo";
	return "this JVM cannot be read; give java -XX:+PreserveFramePointer, and run 'jcmd PID Compiler.perfmap'";
}

void jit_step(struct jit *jit, struct jit_context *context, struct jit_frame *frame)
{
	const char *name;

	if (jit->jvm && hotspot_step(jit->jvm, context->names, frame))
		return;
	frame->step = frame_step(frame->frame, NULL, frame->copy);
	// A JVM may have written the file at its exit.
	if (jit->is_jvm && !jit->has_exited && (jit->has_exited = has_exited(jit)))
		jit->updated_ns = 0;
	if ((name = jit_name(jit, context, frame->address, frame->time_ns))) {
		vec_push(frame->names, name);
	} else if (jit->map.flaw && !context->has_advised && (!jit->jvm || jit->has_exited)) {
		context->has_advised = true;
		diag_note("stacks of pid %d have [unknown] code, and its /tmp/perf-%d.map %s: %s",
			  jit->pid, jit->map.pid, jit->map.flaw, advice_for(jit));
	}
}
