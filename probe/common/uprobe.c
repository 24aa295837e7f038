#include "common/uprobe.h"

#include "common/procfs.h"
#include "common/workers.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

// Newer than the kernel headers and libbpf of Debian 12.
enum { ATTACH_UPROBE_MULTI = 48, X86_SYSCALL_UPROBE = 336 };
struct multi_link_attributes {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, semaphore_offsets, cookies;
	uint32_t count, flags, pid, padding;
};

enum { PERF_SEMAPHORE_SHIFT = 32 };

// What a worker is to attach, and how that went.
struct attachment {
	int program_fd;
	const char *path;
	pid_t pid;
	const struct uprobe_site *sites;
	size_t count;
	uint64_t *columns;   // for a multi link: room for three numbers for each site
	int perf_event_type; // for perf events
	fd_list links;	     // with room for all
	int error;
};

void fd_list_move(fd_list *to, fd_list *from)
{
	vec_each(fd, from)
		vec_push(to, *fd);
	vec_free(from);
}

static int create_multi_link(const struct attachment *attachment)
{
	uint64_t *columns = attachment->columns;
	size_t count = attachment->count;
	struct multi_link_attributes attributes = {
		.program_fd = attachment->program_fd,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)attachment->path,
		.offsets = (uintptr_t)columns,
		.semaphore_offsets = (uintptr_t)(columns + count),
		.cookies = (uintptr_t)(columns + 2 * count),
		.count = count,
		.pid = attachment->pid,
	};
	long link;

	for (size_t i = 0; i < count; i++) {
		columns[i] = attachment->sites[i].offset;
		columns[count + i] = attachment->sites[i].semaphore_offset;
		columns[2 * count + i] = attachment->sites[i].cookie;
	}
	link = syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes);
	return link < 0 ? -errno : (int)link;
}

static int attach_to_directory(int program_fd, pid_t pid)
{
	return create_multi_link(&(struct attachment){ .program_fd = program_fd,
						       .path = "/",
						       .pid = pid,
						       .sites = &(struct uprobe_site){ 0 },
						       .count = 1,
						       .columns = (uint64_t[3]){ 0 } });
}

static int load_empty_program(void)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						   { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, LENGTH(nothing), &options);
}

static bool ask_for_multi(void)
{
	AUTO_CLOSE int program = load_empty_program();

	// A kernel with the link refuses a directory. One whose pid filter matches a whole process,
	// and not just one thread, refuses a negative pid before that.
	return program >= 0 && attach_to_directory(program, 0) == -EBADF &&
	       attach_to_directory(program, -1) == -EINVAL;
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

static int create_perf_link(const struct attachment *attachment, const struct uprobe_site *site)
{
	struct perf_event_attr attributes = {
		.size = sizeof attributes,
		.type = attachment->perf_event_type,
		.config = site->semaphore_offset << PERF_SEMAPHORE_SHIFT,
		.uprobe_path = (uintptr_t)attachment->path,
		.probe_offset = site->offset,
	};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = site->cookie);
	pid_t pid = attachment->pid;
	// An event for all processes must name a CPU, but its program runs on every one.
	AUTO_CLOSE int event = (int)syscall(SYS_perf_event_open, &attributes, pid ? pid : -1,
					    pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);

	return event < 0 ? -errno
			 : bpf_link_create(attachment->program_fd, event, BPF_PERF_EVENT, &options);
}

static int perf_event_type(void)
{
	char *text = read_file_at(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", NULL);
	int type = text ? atoi(text) : -EOPNOTSUPP;

	free(text);
	return type;
}

static int create_links(void *argument)
{
	struct attachment *attachment = argument;
	fd_list *links = &attachment->links;

	while (links->count < links->capacity && !attachment->error) {
		int link = attachment->columns
				   ? create_multi_link(attachment)
				   : create_perf_link(attachment, &attachment->sites[links->count]);

		if (link < 0)
			attachment->error = link;
		else
			links->items[links->count++] = link;
	}
	return 0;
}

int uprobe_attach(int program_fd, int file_fd, pid_t pid, const struct uprobe_site *sites,
		  size_t count, fd_list *links)
{
	size_t link_count = uprobe_has_multi() ? MIN(count, 1) : count;
	char path[32];
	struct attachment attachment = {
		.program_fd = program_fd,
		.path = path,
		.pid = pid,
		.sites = sites,
		.count = count,
		.links = { .items = xcalloc(link_count, sizeof(int)), .capacity = link_count },
	};

	// Through the descriptor, the probes go into the very file that was read.
	snprintf(path, sizeof path, "/proc/self/fd/%d", file_fd);
	if (uprobe_has_multi())
		attachment.columns = xcalloc(3 * count, sizeof(uint64_t));
	else if ((attachment.perf_event_type = perf_event_type()) < 0)
		attachment.error = attachment.perf_event_type;
	workers_run(1, create_links, &attachment);
	free(attachment.columns);
	// A worker that was killed has left no error.
	if (attachment.links.count < link_count) {
		uprobe_detach(&attachment.links);
		errno = -attachment.error ?: EINTR;
		return -errno;
	}
	fd_list_move(links, &attachment.links);
	return 0;
}

// Nobody maps the file, so no process is touched. It only saves time, and so may fail.
void uprobe_warm_up(fd_list *links)
{
	AUTO_CLOSE int program = uprobe_has_multi() ? load_empty_program() : -1;
	AUTO_CLOSE int file = memfd_create("usdtprobe-warm-up", MFD_CLOEXEC);

	if (program >= 0 && file >= 0)
		uprobe_attach(program, file, 0, &(struct uprobe_site){ 0 }, 1, links);
}

struct closing {
	const int *links;
	size_t count;
	atomic_size_t next;
};

// glibc's close would change the state of the thread that has started the workers.
static int close_links(void *argument)
{
	struct closing *closing = argument;

	for (size_t i; (i = closing->next++) < closing->count;)
		syscall(SYS_close, closing->links[i]);
	return 0;
}

// Each close waits for grace periods, which closes in parallel can share.
void uprobe_close_links(const int *links, size_t count)
{
	if (count)
		workers_run(count, close_links,
			    &(struct closing){ .links = links, .count = count });
}

void uprobe_detach(fd_list *links)
{
	uprobe_close_links(links->items, links->count);
	vec_free(links);
}
