// A file's uprobes at the points of code/callers.h. Those around direct calls are planned with the
// file, and the others are added as the handler asks for them.
#pragma once

#include "bpf/return_site.h"
#include "code/callers.h"

struct binary;
struct catalog;
struct plan;

struct return_sites {
	bool has_plans;
	uint32_t first_steps[2][2];	  // by a point's is_return_site and is_go
	void *points;			  // a tsearch tree of those that have uprobes
	VEC(struct return_site_key) keys; // that the handler has an answer for
	struct caller_code *code;	  // NULL until it asks
};

// Appends their plans to the file's steps, which must be final, and gives each point a uprobe.
void return_sites_plan(struct binary *binary, struct plan *plan, const caller_point_list *points);
// Gives uprobes to the points for the return address at this offset, unless they have them. Returns
// false if it cannot be probed.
bool return_sites_add_at(struct binary *binary, uint64_t offset);
// Tells the handler whether the key's address is armed.
void return_sites_answer(struct binary *binary, const struct catalog *catalog,
			 const struct return_site_key *key, bool is_armed);
// Takes back the answers for one process, so that another with its pid will ask.
void return_sites_forget_process(struct binary *binary, const struct catalog *catalog, pid_t pid);
void return_sites_free(struct binary *binary, const struct catalog *catalog);
