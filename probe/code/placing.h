// What the files that place points share.
#pragma once

#include "code/points.h"

#define NOT_ARMABLE "the kernel cannot probe the instruction"

// A refusal drops all the points, as those that are left would miscount.
void points_refuse(struct points *points, const char *obstacle, uint64_t address);
void points_drop_if_refused(struct points *points);
struct point *points_add_entry(struct points *points, struct code *code, const struct body *body,
			       uint64_t entry, const struct needs *needs);
struct point *points_add_branch(struct points *points, enum point_kind kind, enum gate gate,
				const struct instruction *branch);

// These move a point on, along a path that nothing joins. `body` has the point, or is NULL.

// To the first instruction that can be armed, which it decodes. Returns false if there is none.
bool point_find_armable(struct code *code, const struct body *body, struct point *point,
			struct instruction *instruction);
// From that instruction to one that the kernel emulates, if it finds one.
void point_slide(struct code *code, const struct body *body, const struct needs *needs,
		 struct point *point, struct instruction instruction);

// Adds points like this one, of a return of the function itself, at the jumps that lead there.
// Returns false if they could not stand for it.
bool points_add_early_return(struct points *points, struct code *code, const struct body *body,
			     const struct needs *needs, struct point at_return);

// Decodes the instruction that ends at the address, if one is known to.
bool decode_before(struct code *code, const struct body *body, uint64_t end,
		   struct instruction *instruction);
bool needs_keep_order_with(const struct needs *needs, uint64_t address);
// Whether code outside of the body, which may be NULL, may jump into the range.
bool may_be_entered(struct code *code, const struct body *body, struct address_range range);
bool address_list_has(const address_list *list, uint64_t address);
