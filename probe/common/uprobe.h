// Attaching a BPF program to sites in a file: by one uprobe_multi link where the kernel has a
// sound one, and by a perf event for each site otherwise.
//
// The kernel cannot write to another process for a task that has SIGKILL pending. If that task is
// making or closing a link, the breakpoints and raised semaphores stay for good, and the kernel
// logs "failed to unregister, leaking uprobe". So workers (workers.h) make and close all links.
#pragma once

#include "common/memory.h"

#include <bpf/libbpf.h>
#include <stdint.h>

struct uprobe_site {
	uint64_t offset;
	uint64_t semaphore_offset; // or 0
	uint64_t cookie;
};

// An offset in the ELF header that is always mapped, never run or read, and a valid instruction.
enum { HEADER_PADDING = 12 };

typedef VEC(int) fd_list;

// Appends the one list to the other, and empties it.
void fd_list_move(fd_list *to, fd_list *from);

bool uprobe_has_multi(void);

// Which nop the kernel turns into a call, so that a hit needs no trap.
enum uprobe_optimisation {
	OPTIMISES_NOTHING,
	OPTIMISES_NOP5, // and the call overwrites the red zone
	OPTIMISES_NOP10,
};
enum uprobe_optimisation uprobe_optimisation(void);

// Call before loading the program.
void uprobe_prepare(struct bpf_program *program);
// Arms the sites of the open file in one process, or with pid 0 in all, and appends what keeps
// them armed to `links`. On failure it has added nothing.
// Like libbpf, it also leaves the error in errno.
int uprobe_attach(int program_fd, int file_fd, pid_t pid, const struct uprobe_site *sites,
		  size_t count, fd_list *links);
// Making a multi link waits for a grace period, unless another has just done so. This appends one
// that never fires, so that the wait can pass while the program is still being loaded.
void uprobe_warm_up(fd_list *links);
void uprobe_close_links(const int *links, size_t count);
// The same for a list, which it empties.
void uprobe_detach(fd_list *links);
