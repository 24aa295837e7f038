// Looks for the questions' probes in one ELF file after another, and explains a miss.
#pragma once

#include "dwarf/debug_info.h"
#include "query/nearest.h"
#include "query/question.h"
#include "source/unused_signatures.h"
#include "target/target.h"

// One pattern, and what has been found for it.
struct sought {
	const struct question *question;
	const struct pattern *pattern;
	struct nearest nearest;
	bool is_only_in_loader; // the dynamic linker has private copies of many of libc's functions
	bool is_only_inlined;	// so far; it then has no return
	char *discarded_in;	// a file whose linker has discarded the probe's code; or NULL
};

struct search {
	const struct target *target;
	bool is_listing;	    // so that --wait is no advice
	bool is_only_for_unwinding; // the current file is not the one that -b names
	VEC(struct sought) patterns;
	bool has_seen_probes;	 // in any file
	char *stripped_program;	 // one that names only the functions that it exports; or NULL
	char *only_discarded_in; // a file whose notes are all for discarded code; or NULL
	struct unused_signatures unused_signatures;
	struct debug_enumerations enumerations;
	void *remarked; // a tsearch tree of the subjects of search_is_first_remark
};

void search_init(struct search *search, const struct target *target,
		 const question_list *questions);
void search_free(struct search *search);

// It says why a file cannot be used, unless that merely is not ELF and the user has not named it.
int search_read(struct search *search, struct usdt_file *file, int fd, const char *path, int root,
		bool is_named);
// Whether any pattern names the probe; with no patterns, every probe is wanted.
bool search_offer(struct search *search, enum source_kind source, const char *provider,
		  const char *name);
// Whether this is the first call with this subject, which it takes. A probe may have many sites, in
// many files, but a remark about it is made once.
bool search_is_first_remark(struct search *search, char *subject);
// The first pattern of this source that has matched nothing, or NULL.
struct sought *search_unmatched(const struct search *search, enum source_kind source);
struct sought *search_unmatched_in_files(const struct search *search);
// Whether a launched command is likely to load more of what a pattern has matched.
bool search_expects_more(const struct search *search);
// Says that there is no such probe, or with NULL no USDT probe at all, and what to do. Returns
// -ENOENT.
int search_explain(struct search *search, struct sought *unmatched);
