// Has one thread of a process map memory, while its other threads run on.
//
// The thread runs a short routine in the unused end of the vDSO. Its own registers lie on its stack
// meanwhile, as for a signal, and the routine ends by taking them back. So if we are killed at any
// moment, the thread finishes by itself and goes on where it was.
#pragma once

#include "target/holds.h"
#include "target/space.h"

enum { PATCH_PAGE = 4096, CALLS_MAX = 4 };

enum page_kind { PAGE_FOREIGN, PAGE_PADS, PAGE_THUNKS, PAGE_STUB };

// Each word of a new page is this plus its kind. Run as code, it faults.
#define PAGE_STAMP 0xf40b0ff40b0ff4f4ULL

// Pages to map as stamped code where nothing is mapped. Each may fail by itself.
typedef VEC(uint64_t) page_request_list;

static inline uint64_t page_request(uint64_t address, size_t count, enum page_kind kind)
{
	return address | count << 2 | kind;
}

struct errand {
	// The first call that fails ends the errand. A mapping has no file.
	struct remote_call {
		uint64_t number, arguments[4];
	} calls[CALLS_MAX];
	size_t call_count;
	const page_request_list *pages;

	bool have_calls_succeeded;
	uint64_t pause_ns; // how long the thread was kept from its own work
};

// Uses the thread of `hold`, or with NULL one that can be stopped without harm. Returns why that
// cannot be done, as a phrase; or NULL.
const char *borrow_thread(const struct space *space, pid_t pid, const struct hold *hold,
			  struct errand *errand);
