#include "cli/commands.h"
#include "cli/list_all.h"
#include "output/listing.h"
#include "plan/describe.h"
#include "plan/search.h"
#include "target/file_set.h"
#include "target/folder.h"
#include "target/maps.h"
#include "target/survey.h"
#include "target/tracepoint.h"

struct lister {
	const struct query *query;
	struct search search;
	struct sink sink;
	struct file_set seen;
};

typedef VEC(const struct usdt_site *) site_list;

static int compare_names(const struct usdt_site *a, const struct usdt_site *b)
{
	return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static int by_name(const void *left, const void *right)
{
	const struct usdt_site *a = *(const struct usdt_site *const *)left,
			       *b = *(const struct usdt_site *const *)right;

	return compare_names(a, b) ?: (a > b) - (a < b);
}

static void describe(const struct lister *lister, struct usdt_file *file,
		     const struct usdt_site *site, struct source *source)
{
	plan_describe(lister->query,
		      plan_pattern_for(lister->query, site->provider, site->name, false), file,
		      site, source);
}

// Grows with the number of operands, and then with their sizes.
static size_t breadth(const struct usdt_site *site)
{
	size_t sum = site->operand_count << 16;

	for (size_t i = 0; i < site->operand_count; i++) {
		const char *text = site->operand_texts[i];

		sum += MIN(strtoul(text + (*text == '-'), NULL, 10), sizeof(uint64_t));
	}
	return sum;
}

// A line for each probe, however many sites it has. It shows the broadest site, whose signature
// cuts no value short when it is typed back.
static void list_as_text(struct lister *lister, struct usdt_file *file, const char *path,
			 site_list *sites)
{
	qsort(sites->items, sites->count, sizeof *sites->items, by_name);
	sink_styled(&lister->sink, STYLE_HEADING, path);
	sink_text(&lister->sink, "\n");
	for (size_t first = 0, end = 0; first < sites->count; first = end) {
		const struct usdt_site *shown = sites->items[first];
		bool has_semaphore = false;
		struct source source;

		for (; end < sites->count && !compare_names(sites->items[first], sites->items[end]);
		     end++) {
			has_semaphore |= sites->items[end]->semaphore_offset ||
					 sites->items[end]->semaphore_is_unreachable;
			if (end > first && breadth(sites->items[end]) > breadth(shown))
				shown = sites->items[end];
		}
		describe(lister, file, shown, &source);
		listing_text(&lister->sink, &source, end - first, has_semaphore);
	}
}

static int list_file(struct lister *lister, int fd, const char *path, int root, bool is_named)
{
	site_list sites = { 0 };
	struct usdt_file file;
	struct source source;

	if (!file_set_add(&lister->seen, fd))
		return 0;
	if (search_read(&lister->search, &file, fd, path, root, is_named))
		return is_named ? -1 : 0;
	for (size_t i = 0; i < file.site_count && !file.is_debug_data; i++)
		if (search_offer(&lister->search, &file.sites[i]))
			vec_push(&sites, &file.sites[i]);
	if (lister->query->format == FORMAT_JSON) {
		vec_each(site, &sites) {
			describe(lister, &file, *site, &source);
			listing_json(&lister->sink, path, *site, &source);
		}
	} else if (sites.count) {
		list_as_text(lister, &file, path, &sites);
	}
	vec_free(&sites);
	usdt_file_free(&file);
	return 0;
}

static int list_surveyed_file(void *lister, int fd, const char *path, pid_t thread)
{
	AUTO_CLOSE int root = thread ? process_open_root(thread) : -1;

	return list_file(lister, fd, path, root, !thread);
}

static void list_file_in_folder(void *lister, int fd, const char *path)
{
	list_file(lister, fd, path, -1, false);
}

static int list_target(struct lister *lister)
{
	const struct target *target = &lister->query->target;
	int status = 0;

	if (target->is_all) {
		list_all(&lister->search, &lister->sink);
		return 0;
	}
	if (target->pids.count || target->cgroup || !target->file)
		return survey_files(target, list_surveyed_file, lister);
	// One bad file does not keep the others from being listed.
	vec_each(name, &target->files)
		status |= folder_is_meant(*name) ? folder_search(*name, list_file_in_folder, lister)
						 : survey_named(*name, list_surveyed_file, lister);
	return status;
}

static int list_tracepoint(void *context, const struct source *source, int id)
{
	struct lister *lister = context;

	(void)id;
	if (lister->query->format == FORMAT_JSON)
		listing_json(&lister->sink, NULL, NULL, source);
	else
		listing_text(&lister->sink, source, 1, false);
	return 0;
}

static int list_probes(struct lister *lister)
{
	int unmatched;

	if (list_target(lister))
		return -1;
	unmatched = search_unmatched(&lister->search);
	return unmatched >= 0 || !lister->search.has_seen_probes
		       ? search_explain(&lister->search, unmatched)
		       : 0;
}

int command_list(const struct query *query)
{
	struct lister lister = { .query = query };
	int status = 0;

	if (sink_open(&lister.sink, query->output))
		return EXIT_FAILURE;
	search_init(&lister.search, query);
	if (query_has_source(query, false) || !query->patterns.count)
		status = list_probes(&lister);
	if (!status && query_has_source(query, true))
		status = tracepoints_each(query, list_tracepoint, &lister);
	if (!status)
		plan_report_unused_signatures(query);
	search_free(&lister.search);
	file_set_free(&lister.seen);
	// A refusal leaves the output file as it was.
	if (status && !lister.sink.written && !lister.sink.record_ends.count) {
		sink_discard(&lister.sink);
		return EXIT_FAILURE;
	}
	return sink_close(&lister.sink) || status ? EXIT_FAILURE : EXIT_SUCCESS;
}
