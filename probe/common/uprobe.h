// Attaching a BPF program to places in a file: by one uprobe_multi link where the kernel has a
// sound one, and by a perf event for each place otherwise.
#pragma once

#include "common/memory.h"

#include <bpf/libbpf.h>
#include <stdint.h>

struct uprobe_place {
	uint64_t offset;
	uint64_t semaphore_offset; // or 0
	uint64_t cookie;
};

// Padding in the ELF header: always mapped, never run or read, and a valid instruction.
enum { HEADER_ANCHOR = 12 };

typedef VEC(int) fd_list;

// Appends the one list to the other, and empties it.
void fd_list_move(fd_list *to, fd_list *from);

bool uprobe_has_multi(void);
// Whether the kernel turns a 10-byte nop into a call, and does so without touching the red zone.
bool uprobe_has_safe_optimisation(void);
// Call before loading the program.
void uprobe_prepare(struct bpf_program *program);
// Arms the places of the open file in one process, or with pid 0 in all, and appends what keeps
// them armed to `links`. On failure it returns -1 with errno set and has added nothing.
int uprobe_attach(int program_fd, int file_fd, pid_t pid, const struct uprobe_place *places,
		  size_t count, fd_list *links);
// Closes the links and empties the list.
void uprobe_detach(fd_list *links);
