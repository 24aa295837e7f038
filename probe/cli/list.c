#include "cli/commands.h"
#include "cli/list_all.h"
#include "elf/debug_file.h"
#include "elf/image.h"
#include "output/function_listing.h"
#include "output/listing.h"
#include "source/source.h"
#include "source/unused_signatures.h"
#include "target/file_set.h"
#include "target/folder.h"
#include "target/maps.h"
#include "target/survey.h"

struct lister {
	const struct request *request;
	struct search search;
	struct sink sink;
	struct file_set seen;
	bool lists_variables; // of the present file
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

static void describe(struct lister *lister, struct usdt_file *file, const struct usdt_site *note,
		     struct site *site)
{
	usdt_source_site(site, &lister->search, file, note);
	usdt_source.describe(site, lister->request->questions.items);
}

// Damaged debug data is reported once, and the probes are still listed.
static void add_variables(struct lister *lister, struct usdt_file *file,
			  const struct usdt_site *note, struct variable_listing *variables)
{
	struct site site;

	usdt_source_site(&site, &lister->search, file, note);
	if (lister->lists_variables && variable_listing_add(variables, &site))
		lister->lists_variables = false;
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
		struct variable_listing variables = { 0 };
		bool has_semaphore = false;
		struct site described;

		for (; end < sites->count && !compare_names(sites->items[first], sites->items[end]);
		     end++) {
			has_semaphore |= sites->items[end]->semaphore_offset ||
					 sites->items[end]->semaphore_is_unreachable;
			if (end > first && breadth(sites->items[end]) > breadth(shown))
				shown = sites->items[end];
			add_variables(lister, file, sites->items[end], &variables);
		}
		describe(lister, file, shown, &described);
		listing_text(&lister->sink, &described, end - first, has_semaphore, &variables);
		variable_listing_free(&variables);
	}
}

struct function_lister {
	struct function_listing listing;
	const struct question *question;
};

static int list_function(void *context, struct site *site)
{
	struct function_lister *lister = context;
	int error = site->source->describe(site, lister->question);

	if (!error)
		function_listing_add(&lister->listing, site);
	return error;
}

static int list_functions(struct lister *lister, struct usdt_file *file, bool has_heading)
{
	struct function_lister own = { { .sink = &lister->sink,
					 .path = file->path,
					 .is_json = lister->request->output.format == FORMAT_JSON,
					 .has_heading = has_heading },
				       lister->request->questions.items };
	int error = function_source.each_site(&lister->search, file, list_function, &own);

	function_listing_finish(&own.listing);
	return error;
}

static int list_file(struct lister *lister, int fd, const char *path, int root, bool is_named)
{
	site_list sites = { 0 };
	struct usdt_file file;
	struct site described;
	int error;

	if (!file_set_add(&lister->seen, fd))
		return 0;
	if ((error = search_read(&lister->search, &file, fd, path, root, is_named)))
		return is_named ? error : 0;
	for (size_t i = 0; i < file.site_count && !file.is_debug_data; i++)
		if (search_offer(&lister->search, SOURCE_USDT, file.sites[i].provider,
				 file.sites[i].name))
			vec_push(&sites, &file.sites[i]);
	// Separate debug data takes long to inflate or to fetch, so it waits until a probe is
	// named.
	lister->lists_variables = !lister->request->questions.items->is_raw &&
				  (lister->search.patterns.count ||
				   (is_named && debug_file_has_dwarf(usdt_file_image(&file)->elf)));
	if (lister->request->output.format == FORMAT_JSON) {
		vec_each(site, &sites) {
			struct variable_listing variables = { 0 };

			add_variables(lister, &file, *site, &variables);
			describe(lister, &file, *site, &described);
			listing_json(&lister->sink, path, &described, &variables);
			variable_listing_free(&variables);
		}
	} else if (sites.count) {
		list_as_text(lister, &file, path, &sites);
	}
	error = list_functions(lister, &file, sites.count);
	vec_free(&sites);
	usdt_file_free(&file);
	return is_named ? error : 0;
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
	const struct target *target = &lister->request->target;
	int error = 0;

	if (target->is_all && questions_use_source(&lister->request->questions, SOURCE_FUNCTION))
		return diag_error(
			EINVAL, "--all lists USDT probes; for functions, name a process or a file");
	if (target->is_all) {
		list_all(&lister->search, &lister->sink,
			 lister->request->output.format == FORMAT_JSON);
		return 0;
	}
	if (target->pids.count || target->cgroup || !target->file)
		return survey_files(target, list_surveyed_file, lister);
	// One bad file does not keep the others from being listed.
	vec_each(name, &target->files)
		error = (folder_is_meant(*name) ? folder_search(*name, list_file_in_folder, lister)
						: survey_named(*name, list_surveyed_file, lister))
				?: error;
	return error;
}

static int list_tracepoint(void *context, struct site *site)
{
	struct lister *lister = context;
	int error = site->source->describe(site, lister->request->questions.items);

	if (error)
		return error;
	if (lister->request->output.format == FORMAT_JSON)
		listing_json(&lister->sink, NULL, site, &(struct variable_listing){ 0 });
	else
		listing_text(&lister->sink, site, 1, false, &(struct variable_listing){ 0 });
	return 0;
}

static int list_probes(struct lister *lister)
{
	int error = list_target(lister);
	struct sought *unmatched = search_unmatched_in_files(&lister->search);

	if (error ||
	    (!unmatched && (lister->search.has_seen_probes || lister->search.patterns.count)))
		return error;
	return search_explain(&lister->search, unmatched);
}

int command_list(const struct request *request)
{
	const struct question *question = request->questions.items;
	struct lister lister = { .request = request };
	int error = 0;

	if (sink_open(&lister.sink, request->output.path))
		return EXIT_FAILURE;
	search_init(&lister.search, &request->target, &request->questions);
	lister.search.is_listing = true;
	if (questions_use_files(&request->questions) || !question->patterns.count)
		error = list_probes(&lister);
	if (!error && question_uses_source(question, SOURCE_TRACEPOINT))
		error = tracepoint_source.each_site(&lister.search, NULL, list_tracepoint, &lister);
	if (!error)
		unused_signatures_report(&lister.search.unused_signatures);
	search_free(&lister.search);
	file_set_free(&lister.seen);
	// A refusal leaves the output file as it was.
	if (error && !lister.sink.written && !lister.sink.record_ends.count) {
		sink_discard(&lister.sink);
		return EXIT_FAILURE;
	}
	return sink_close(&lister.sink) || error ? EXIT_FAILURE : EXIT_SUCCESS;
}
