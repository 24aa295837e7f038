// The stub is the code that a patched site calls: the step machine, compiled to run inside the
// traced process. It works in a window, which is memory that one process shares with us.
//
// In the process these are contiguous: the code, one private page that a fork wipes, the window.
// The supervisor's thread calls these functions, while the reader's uses the back end.
#pragma once

#include "backend/backend.h"
#include "plan/plan.h"

#include <sys/types.h>

enum { STUB_PAGE = 4096 };

// It is the same for all questions, and works at any address. Its size is 0 except on x86-64.
struct stub_code {
	const void *bytes;
	size_t size, entry; // the size is a multiple of STUB_PAGE
};

struct stub_code stub_code(void);

struct stubs;
struct window;

// `uprobes` is the kernel's back end. With `follows`, the hits of a vfork's child count too. All
// three must outlive the result.
struct stubs *stubs_new(struct backend *uprobes, const struct plan *plan, bool follows);
// Has the results of the uprobes and of all windows.
struct backend *stubs_backend(struct stubs *stubs);
// Call it once the thread that has added the windows has ended, or in that thread.
void stubs_free(struct stubs *stubs);

// An obstacle is a phrase that says why uprobes must be used; NULL if there is none.

// One that holds for every site of the run.
const char *stub_question_obstacle(const struct question *question);
const char *stubs_obstacle(const struct stubs *stubs);
// For one site's plans in one process. The namespaces are those of pids and of users.
const char *stubs_site_obstacle(const struct stubs *stubs, const struct step *first_plan,
				bool is_in_our_namespaces);
// For the system calls that patching and those plans may make, where only `allowed` are sure to
// pass the process's seccomp filters.
const char *stubs_call_obstacle(const struct stubs *stubs, const struct step *first_plan,
				const struct call_set *allowed);
// A process keeps its spans either in its window or in the kernel. So of the sites for which this
// is true, all of a process's must be patched, or none.
bool stub_site_has_spans(const struct step *first_plan);

struct stub_process {
	pid_t pid;		// in our namespace
	pid_t own_pid;		// in its own
	uint64_t clock_gettime; // the address of that function in its vDSO
};

size_t stubs_window_size(const struct stubs *stubs);
// A site whose struct stub_site has another tag is left from an earlier run, and does nothing.
uint32_t stubs_run_tag(const struct stubs *stubs);
// Maps the window from `fd`, which stays the caller's, and fills it in. The stub does nothing until
// the process has the bytes of `private_page`, nor once the calling thread has ended.
int stubs_add(struct stubs *stubs, struct window **window, int fd,
	      const struct stub_process *process, uint8_t private_page[STUB_PAGE]);
// Call it before a file's sites are patched. It copies their steps from the kernel's back end.
// `site_address` is that of any one of them in the process.
void stubs_sync(struct stubs *stubs, struct window *window, uint32_t first_step,
		uint32_t step_count, uint64_t site_address, const struct call_set *allowed);
// Call it once the kernel's back end has started, for the windows that were added before that.
void stubs_start(struct stubs *stubs);
// For a process that is about to restrict its system calls, once its sites have their uprobes back.
// It waits briefly for the hits that are under way. Any that come later are counted as lost.
void stubs_withdraw(struct window *window);
// The process has exited or has made an exec. The reader takes what is left, and frees the window.
void stubs_remove(struct stubs *stubs, struct window *window);

// For good, so that no later run uses this stub again. A hit that needs a call is counted as lost.
void stub_forbid_calls(int memory_fd, uint64_t code_address);
// Whether another run's window may be replaced: its tracer has left, and no hit is under way.
bool stub_window_is_idle(int memory_fd, uint64_t window_address);
