// A source lists the sites of one kind of probe, and says where their arguments are.
#pragma once

#include "source/search.h"
#include "source/site.h"

// The site lives for the call.
typedef int site_handler(void *context, struct site *site);

struct source {
	enum source_kind kind;
	// Whether its arguments are values of the traced process. They may then be undeclared, and
	// an id or a pointer among them means something only in that process.
	bool is_in_process;
	size_t arguments_max; // at any of its sites
	// Calls the handler for each site that the search wants, until it fails. `file` is NULL for
	// a source whose sites are in no file.
	int (*each_site)(struct search *search, struct usdt_file *file, site_handler *handler,
			 void *context);
	// Names and types the site's arguments, as this question is to see them.
	int (*describe)(struct site *site, const struct question *question);
};

extern const struct source usdt_source, tracepoint_source, function_source;
const struct source *source_of(enum source_kind kind);

struct note_arguments;

// The two halves of describing a USDT site. The first finds the user's signature, if one agrees
// with the note. The second names and types the arguments by any signature, or NULL.
const struct signature *usdt_source_own_signature(const struct site *site,
						  const struct question *question,
						  const struct note_arguments *note);
void usdt_source_declare(struct site *site, const struct question *question,
			 const struct signature *signature, const struct note_arguments *note);
// A site whose arguments are yet to be described.
void usdt_source_site(struct site *site, struct search *search, struct usdt_file *file,
		      const struct usdt_site *note);
