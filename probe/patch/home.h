// The stub's place in a process: its code, one private page and the window, one after the other.
// Like pads and thunks it stays mapped, and the next run puts a new window there.
#pragma once

#include "patch/borrow.h"

struct home {
	uint64_t code; // or 0
	size_t window_size;
	bool is_new;
};

// Finds one that no run uses and whose window is large enough, or else a place for a new one.
struct home home_choose(const struct space *space, size_t window_size);
// Makes the stub there inert. Adds what is not mapped yet to the errand, and a fresh window.
void home_prepare(const struct space *space, const struct home *home, struct errand *errand,
		  page_request_list *pages);
// After the errand: writes the stub's code, and returns a descriptor of the window.
int home_open(const struct space *space, const struct home *home);
// Whether a run uses the stub that has this entry, which may be 0.
bool home_is_live(const struct space *space, uint64_t entry);
uint64_t home_private_page(const struct home *home);
uint64_t home_end(const struct home *home);
