#include "common/uprobe.h"

#include "common/procfs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>

// Newer than the kernel headers and libbpf of Debian 12.
enum { ATTACH_UPROBE_MULTI = 48, X86_SYSCALL_UPROBE = 336 };
struct multi_link_attributes {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, semaphore_offsets, cookies;
	uint32_t count, flags, pid, padding;
};

enum { PERF_SEMAPHORE_SHIFT = 32, CLOSING_THREADS_MAX = 64, CLOSING_STACK = 256 * 1024 };

void fd_list_move(fd_list *to, fd_list *from)
{
	vec_each(fd, from)
		vec_push(to, *fd);
	vec_free(from);
}

static int create_multi_link(int program_fd, const char *path, pid_t pid,
			     const struct uprobe_place *places, size_t count)
{
	uint64_t *columns = xcalloc(3 * count, sizeof *columns);
	struct multi_link_attributes attributes = {
		.program_fd = program_fd,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)columns,
		.semaphore_offsets = (uintptr_t)(columns + count),
		.cookies = (uintptr_t)(columns + 2 * count),
		.count = count,
		.pid = pid,
	};
	int link;

	for (size_t i = 0; i < count; i++) {
		columns[i] = places[i].offset;
		columns[count + i] = places[i].semaphore_offset;
		columns[2 * count + i] = places[i].cookie;
	}
	link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes);
	free(columns);
	return link;
}

static bool ask_for_multi(void)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						   { .code = BPF_JMP | BPF_EXIT } };
	static const struct uprobe_place anywhere;
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing,
					       LENGTH(nothing), &options);

	// A kernel with the link refuses a directory. One whose pid filter matches a whole process,
	// and not just one thread, refuses a negative pid before that.
	return program >= 0 && create_multi_link(program, "/", 0, &anywhere, 1) < 0 &&
	       errno == EBADF && create_multi_link(program, "/", -1, &anywhere, 1) < 0 &&
	       errno == EINVAL;
}

bool uprobe_has_multi(void)
{
	static int answer = -1;

	if (answer < 0)
		answer = ask_for_multi();
	return answer;
}

enum uprobe_optimisation uprobe_optimisation(void)
{
#ifdef __x86_64__
	// Called from outside its trampoline, the call tells by its error which kind the kernel
	// has.
	int error = syscall(X86_SYSCALL_UPROBE) < 0 ? errno : 0;

	if (error != ENOSYS)
		return error == EPROTO ? OPTIMISES_NOP10 : OPTIMISES_NOP5;
#endif
	return OPTIMISES_NOTHING;
}

void uprobe_prepare(struct bpf_program *program)
{
	if (uprobe_has_multi())
		bpf_program__set_expected_attach_type(program,
						      (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
}

static int create_perf_link(int program_fd, int event_type, const char *path, pid_t pid,
			    const struct uprobe_place *place)
{
	struct perf_event_attr attributes = {
		.size = sizeof attributes,
		.type = event_type,
		.config = place->semaphore_offset << PERF_SEMAPHORE_SHIFT,
		.uprobe_path = (uintptr_t)path,
		.probe_offset = place->offset,
	};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = place->cookie);
	// An event for all processes must name a CPU, but its program runs on every one.
	AUTO_CLOSE int event = (int)syscall(SYS_perf_event_open, &attributes, pid ? pid : -1,
					    pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);

	return event < 0 ? -1 : bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);
}

static int perf_event_type(void)
{
	char *text = read_file_at(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", NULL);
	int type = text ? atoi(text) : -1;

	free(text);
	return type;
}

int uprobe_attach(int program_fd, int file_fd, pid_t pid, const struct uprobe_place *places,
		  size_t count, fd_list *links)
{
	bool multi = uprobe_has_multi();
	int event_type = multi ? 0 : perf_event_type(), error = event_type < 0 ? EOPNOTSUPP : 0;
	fd_list made = { 0 };
	char path[32];

	// Through the descriptor, the probes go into the very file that was read.
	snprintf(path, sizeof path, "/proc/self/fd/%d", file_fd);
	for (size_t done = 0; done < count && !error; done += multi ? count : 1) {
		int link =
			multi ? create_multi_link(program_fd, path, pid, places, count)
			      : create_perf_link(program_fd, event_type, path, pid, &places[done]);

		if (link < 0)
			error = errno;
		else
			vec_push(&made, link);
	}
	if (error)
		uprobe_detach(&made);
	fd_list_move(links, &made);
	errno = error;
	return error ? -1 : 0;
}

struct closing {
	const fd_list *links;
	atomic_size_t next;
};

static void *close_links(void *argument)
{
	struct closing *closing = argument;

	for (size_t i; (i = closing->next++) < closing->links->count;)
		close(closing->links->items[i]);
	return NULL;
}

// Each close waits for grace periods, which closes in parallel can share.
void uprobe_detach(fd_list *links)
{
	struct closing closing = { .links = links };
	pthread_t threads[CLOSING_THREADS_MAX];
	pthread_attr_t attributes;
	size_t started = 0;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, CLOSING_STACK);
	while (started + 1 < MIN(links->count, LENGTH(threads)) &&
	       pthread_create(&threads[started], &attributes, close_links, &closing) == 0)
		started++;
	close_links(&closing);
	while (started)
		pthread_join(threads[--started], NULL);
	pthread_attr_destroy(&attributes);
	vec_free(links);
}
