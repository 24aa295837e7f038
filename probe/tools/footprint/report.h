// A result in words: the JSON summary, the table of counts, and what was lost.
#pragma once

#include "tools/footprint/request.h"
#include "tools/footprint/result.h"

void report_summary(const struct request *request, const struct result *result, struct sink *sink);
void report_table(const struct request *request, const struct result *result, struct sink *sink);
// Prints a message for each kind of loss, with advice on how to avoid it.
void report_losses(const struct request *request, const struct result *result);

// Returns the first kind of list that was measured. All later kinds were measured too.
static inline enum list_kind report_first_list(const struct request *request)
{
	return request->syscalls_only ? LIST_SYSCALLS : LIST_FUNCTIONS;
}
