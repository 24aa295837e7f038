#include "engine/planning.h"

#include "common/hash.h"
#include "elf/debuginfod.h"
#include "engine/patch_points.h"
#include "engine/shared_sites.h"
#include "patch/choice.h"
#include "source/function_site.h"
#include "source/marker_choice.h"
#include "source/source.h"

struct explained {
	UT_hash_handle hh;
	char *message;
};

// Takes the message.
static void explain_once(struct catalog *catalog, char *message)
{
	struct explained *explained;

	HASH_FIND_STR(catalog->explained, message, explained);
	if (explained) {
		free(message);
		return;
	}
	diag_note("%s", message);
	explained = xcalloc(1, sizeof *explained);
	explained->message = message;
	HASH_ADD_KEYPTR(hh, catalog->explained, message, strlen(message), explained);
}

static void explain_unknowns(struct catalog *catalog, const struct site *site)
{
	for (size_t i = 0; i < site->argument_count; i++)
		if (site->arguments[i].operand.kind == OPERAND_UNREADABLE)
			explain_once(
				catalog,
				xasprintf(
					"%s:%s: arg%zu (%s) cannot be read, and shows as unknown: %s",
					site->provider, site->name, i,
					site->arguments[i].operand.text,
					site->arguments[i].operand.why_unreadable));
	if (site->usdt.note->has_more_operands)
		explain_once(catalog, xasprintf("%s:%s: only the first %d arguments are read",
						site->provider, site->name, USDT_OPERANDS_MAX));
}

// Raises another probe's semaphore, without the cost of a trap at its sites.
static void raise_companion(struct binary *binary, const struct usdt_file *file,
			    const char *provider, const char *name)
{
	vec_each(uprobe, &binary->uprobes)
		if (uprobe->offset == HEADER_PADDING)
			return;
	for (const struct usdt_site *site = file->sites; site < file->sites + file->site_count;
	     site++) {
		if (!site->semaphore_address || !probe_names_equal(site->provider, provider) ||
		    !probe_names_equal(site->name, name))
			continue;
		markers_add_semaphore(&binary->markers, file, site);
		if (kernel_raises_semaphore(site))
			vec_push(&binary->uprobes,
				 (struct uprobe_site){ HEADER_PADDING, site->semaphore_offset, 0 });
		return;
	}
}

// A USDT site that has its plans, but no uprobe yet.
struct planned_note {
	const struct usdt_site *note;
	int first_step, skipped;
	struct stand_ins stand_ins;
};

struct planned_file {
	struct catalog *catalog;
	struct binary *binary;
	struct marker_file *markers;
	struct chooser *chooser; // if sites may move
	VEC(struct planned_note) notes;
	VEC(int) turns; // for each uprobe, once one is a function's
	caller_point_list callers;
	size_t unwinding_count; // of the sites that the user has not asked for
};

static int plan_function_site(void *context, struct site *site)
{
	struct planned_file *planned = context;
	struct binary *binary = planned->binary;
	int first_step = plan_add(planned->catalog->plan, site);

	if (first_step < 0)
		return first_step;
	while (planned->turns.count < binary->uprobes.count)
		vec_push(&planned->turns, 0);
	vec_push(&planned->turns, function_site_turn(site->function));
	vec_push(&binary->uprobes, (struct uprobe_site){ site->function->offset, 0, first_step });
	markers_add_instruction(&binary->markers, site->function->image, site->address);
	planned->unwinding_count += function_site_is_implied(site->function);
	if (site->function->point->gate == GATE_EXPECT)
		vec_each(caller, &site->function->points->callers)
			vec_push(&planned->callers, *caller);
	if (planned->catalog->search.target->is_in_process)
		patch_points_add(binary, site->provider, site->name, site->address);
	return 0;
}

static int plan_site(void *context, struct site *site)
{
	struct planned_file *planned = context;
	struct catalog *catalog = planned->catalog;
	const struct usdt_site *note = site->usdt.note;
	struct marker_choice choice = marker_choose(planned->markers, note);
	struct planned_note added = { .note = note, .skipped = choice.skipped };

	if (choice.obstacle) {
		explain_once(catalog,
			     xasprintf("%s:%s is left out of %s: %s", site->provider, site->name,
				       planned->binary->path, choice.obstacle));
		catalog->left_out_count++;
		return 0;
	}
	site->address += choice.skipped;
	if ((added.first_step = plan_add(catalog->plan, site)) < 0)
		return added.first_step;
	explain_unknowns(catalog, site);
	if (planned->chooser && !choice.skipped)
		added.stand_ins = chooser_find(planned->chooser, note,
					       &catalog->plan->steps.items[added.first_step]);
	vec_push(&planned->notes, added);
	return 0;
}

static void add_note(struct planned_file *planned, const struct planned_note *added)
{
	const struct usdt_file *file = planned->markers->file;
	const struct plan *plan = planned->catalog->plan;
	const struct usdt_site *note = added->note;
	struct binary *binary = planned->binary;
	struct stand_ins places = { { note->address + added->skipped }, 1 };
	uint64_t semaphore = kernel_raises_semaphore(note) ? note->semaphore_offset : 0;
	const char *companion = NULL;

	if (added->stand_ins.count &&
	    chooser_may_move(planned->chooser, &plan->steps.items[added->first_step]))
		places = added->stand_ins;
	for (size_t i = 0; i < places.count; i++) {
		int64_t distance = (int64_t)(places.addresses[i] - note->address);

		vec_push(&binary->uprobes,
			 (struct uprobe_site){
				 note->offset + distance, semaphore,
				 STAND_IN_STEP(added->first_step, distance - added->skipped) });
		markers_add(&binary->markers, file, note, distance);
		if (planned->catalog->search.target->is_in_process)
			patch_points_add(binary, note->provider, note->name, places.addresses[i])
				->is_further_way = i;
	}
	vec_each(question, plan->questions)
		companion = companion ?: signature_companion(question->signatures, note);
	if (companion)
		raise_companion(binary, file, note->provider, companion);
}

static int plan_sites(struct catalog *catalog, struct binary *binary, struct usdt_file *file,
		      pid_t thread)
{
	// A function's site might come to lie between a moved one and its nop.
	bool may_move = catalog->search.target->is_in_process &&
			!questions_use_source(catalog->plan->questions, SOURCE_FUNCTION);
	struct marker_file markers = { .file = file, .optimisation = catalog->optimisation };
	struct planned_file planned = {
		.catalog = catalog,
		.binary = binary,
		.markers = &markers,
		.chooser = may_move ? chooser_new(&markers, catalog->plan->questions, thread) : NULL
	};
	struct plan *plan = catalog->plan;
	struct search *search = &catalog->search;
	int error = search->is_only_for_unwinding
			    ? 0
			    : usdt_source.each_site(search, file, plan_site, &planned);

	vec_each(note, &planned.notes)
		add_note(&planned, note);
	error = error ?: function_source.each_site(search, file, plan_function_site, &planned);
	binary->is_only_unwinder =
		planned.unwinding_count && planned.unwinding_count == binary->uprobes.count;
	if (!error && planned.turns.count &&
	    (plan->questions->count > 1 || plan->planned->own_features & FEATURE_SHARED_SITES))
		shared_sites_join(&binary->uprobes, &plan->steps, planned.turns.items);
	markers_sort(&binary->markers);
	return_sites_plan(binary, plan, &planned.callers);
	patch_points_finish(binary, file);
	chooser_free(planned.chooser);
	marker_file_close(&markers);
	vec_free(&planned.notes);
	vec_free(&planned.turns);
	vec_free(&planned.callers);
	return error;
}

// Without debug data, functions would be planned with other copies and other arguments.
static const struct download *download_to_await(struct catalog *catalog, struct usdt_file *file)
{
	struct diag_message ignored;

	if (debuginfod_is_configured() && !debuginfod_may_wait() &&
	    !catalog->search.is_only_for_unwinding &&
	    questions_use_source(catalog->plan->questions, SOURCE_FUNCTION))
		diag_captured(&ignored,
			      debug_info_open(debug_info_of(file, &catalog->search.enumerations)));
	return debuginfod_take_unfinished();
}

const struct download *planning_add_file(struct catalog *catalog, struct binary *binary,
					 pid_t thread, bool is_named)
{
	AUTO_CLOSE int root = thread ? process_open_root(thread) : -1;
	const struct download *download = NULL;
	struct usdt_file file;
	int error;

	fstat(binary->fd, &binary->status);
	catalog->search.is_only_for_unwinding =
		!is_named && !binary->is_pinned &&
		!file_choice_accepts(&catalog->choice, binary->fd, binary->path);
	debuginfod_take_unfinished();
	if ((error = search_read(&catalog->search, &file, binary->fd, binary->path, root,
				 is_named))) {
		if (is_named)
			catalog->failure = error;
		return NULL;
	}
	if ((file.site_count || is_named) && !usdt_file_is_native(&file)) {
		diag_note("%s is for another kind of machine; 'usdtprobe list' can still read it",
			  binary->path);
		catalog->failure = is_named ? -ENOEXEC : catalog->failure;
	} else if (!catalog->failure && usdt_file_is_native(&file) &&
		   !(download = download_to_await(catalog, &file))) {
		error = plan_sites(catalog, binary, &file, thread);
		download = error == -EINPROGRESS ? debuginfod_take_unfinished() : NULL;
		catalog->failure = download ? 0 : error;
	}
	usdt_file_free(&file);
	binary->steps = catalog->plan->steps;
	catalog->plan->steps = (step_list){ 0 };
	return download;
}

void planning_add_caller(struct catalog *catalog, struct binary *binary)
{
	fstat(binary->fd, &binary->status);
	return_sites_plan(binary, catalog->plan, &(caller_point_list){ 0 });
	binary->steps = catalog->plan->steps;
	catalog->plan->steps = (step_list){ 0 };
}

void planning_free(struct catalog *catalog)
{
	for (struct explained *explained = catalog->explained; explained;
	     explained = explained->hh.next)
		free(explained->message);
	HASH_FREE_ALL(catalog->explained, free);
}
