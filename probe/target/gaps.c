#include "target/gaps.h"

#include "common/clock.h"

#include <inttypes.h>
#include <string.h>

// Further files share an entry for each reason.
enum { FILES_MAX = 64 };
#define OTHER_FILES "other files"

static struct gap *entry_for(struct gaps *gaps, const char *file, enum gap_reason reason, pid_t pid)
{
	vec_each(gap, &gaps->entries)
		if (gap->reason == reason && strcmp(gap->file, file) == 0)
			return gap;
	if (gaps->entries.count >= FILES_MAX && strcmp(file, OTHER_FILES) != 0)
		return entry_for(gaps, OTHER_FILES, reason, pid);
	return vec_push(&gaps->entries,
			(struct gap){ .file = xstrdup(file), .reason = reason, .pid = pid });
}

static double milliseconds(uint64_t ns)
{
	return (double)ns / NS_PER_MS;
}

void gaps_add(struct gaps *gaps, const char *file, pid_t pid, enum gap_reason reason,
	      uint64_t since_ns, uint64_t until_ns)
{
	uint64_t start = MAX(since_ns, gaps->started_ns),
		 end = MIN(until_ns, gaps->stopped_ns ?: NEVER);
	struct gap *gap;

	if (gaps->is_closed || (until_ns && (!gaps->started_ns || end <= start)))
		return;
	// A lasting gap comes here at its beginning and again at its end, unless the file is
	// unreadable.
	gaps->known_count +=
		!until_ns || !gap_reason_is_lasting(reason) || reason == GAP_UNREADABLE;
	gap = entry_for(gaps, file, reason, pid);
	if (!until_ns && !gap->is_announced && !gap->count && reason != GAP_REFUSED)
		diag_note("hits in %s are missed in process %d: %s", file, pid,
			  gap_reason_text(reason));
	else if (until_ns && !gap->is_announced && !gap->count && !pid)
		diag_note("hits in %s may have been missed within %.3f ms: %s", gap->file,
			  milliseconds(end - start), gap_reason_text(reason));
	else if (until_ns && !gap->is_announced && !gap->count)
		diag_note("hits in %s may have been missed for %.3f ms in process %d: %s",
			  gap->file, milliseconds(end - start), pid, gap_reason_text(reason));
	gap->is_announced |= !until_ns;
	if (!until_ns)
		return;
	gaps->total_ns += end - start;
	gap->count++;
	gap->total_ns += end - start;
	gap->longest_ns = MAX(gap->longest_ns, end - start);
}

void gaps_report(const struct gaps *gaps)
{
	vec_each(gap, &gaps->entries)
		if (gap->count > !gap->is_announced)
			diag_note("hits in %s may have been missed in %" PRIu64
				  " gap%s of %.3f ms in all (%s); they are in no total",
				  gap->file, gap->count, gap->count == 1 ? "" : "s",
				  milliseconds(gap->total_ns), gap_reason_name(gap->reason));
}

void gaps_free(struct gaps *gaps)
{
	vec_each(gap, &gaps->entries)
		free(gap->file);
	vec_free(&gaps->entries);
}
