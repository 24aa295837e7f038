#include "source/search.h"

#include <search.h>
#include <string.h>

void search_init(struct search *search, const struct target *target, const question_list *questions)
{
	*search = (struct search){ .target = target };
	vec_each(question, questions)
		vec_each(pattern, &question->patterns)
			vec_push(&search->patterns,
				 (struct sought){ .question = question, .pattern = pattern });
}

void search_free(struct search *search)
{
	vec_each(sought, &search->patterns) {
		nearest_free(&sought->nearest);
		free(sought->discarded_in);
	}
	vec_free(&search->patterns);
	free(search->only_discarded_in);
	free(search->stripped_program);
	unused_signatures_free(&search->unused_signatures);
	debug_enumerations_free(&search->enumerations);
	tdestroy(search->remarked, free);
}

static void note_discarded(struct search *search, const struct usdt_file *file, const char *path)
{
	for (size_t i = 0; i < file->dropped_count; i++)
		vec_each(sought, &search->patterns)
			if (!sought->discarded_in && sought->pattern->source == SOURCE_USDT &&
			    pattern_matches(sought->pattern, file->dropped[i].provider,
					    file->dropped[i].name))
				sought->discarded_in = xstrdup(path);
	if (file->dropped_count && !file->site_count && !search->only_discarded_in)
		search->only_discarded_in = xstrdup(path);
}

int search_read(struct search *search, struct usdt_file *file, int fd, const char *path, int root,
		bool is_named)
{
	struct diag_message why;
	int error = diag_captured(&why, usdt_file_read(file, fd, path, root));

	if (error && (error != -ENOEXEC || is_named))
		diag_note(
			"cannot use %s: %s; %s", path, why.text,
			error == -ENOEXEC
				? "name the program or library itself, or for a script its interpreter"
				: "replace it with a whole copy");
	if (error)
		return error;
	if (file->is_debug_data && is_named) {
		usdt_file_free(file);
		return diag_error(
			ENOEXEC,
			"cannot use %s: it is only debug data, and has no code; name the program or library that it belongs to",
			path);
	}
	note_discarded(search, file, path);
	return 0;
}

bool search_offer(struct search *search, enum source_kind source, const char *provider,
		  const char *name)
{
	bool is_wanted = !search->patterns.count;

	search->has_seen_probes |= source == SOURCE_USDT;
	vec_each(sought, &search->patterns)
		if (sought->pattern->source == source)
			is_wanted |=
				nearest_offer(&sought->nearest, sought->pattern, provider, name);
	return is_wanted;
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(left, right);
}

bool search_is_first_remark(struct search *search, char *subject)
{
	char *const *known = tsearch(subject, &search->remarked, compare_texts);

	if (known && *known == subject)
		return true;
	free(subject);
	return false;
}

// Whether a pattern of the same span has matched in this role.
static bool has_matched_as(const struct search *search, const struct sought *sought,
			   enum span_role role)
{
	vec_each(other, &search->patterns)
		if (other->question == sought->question && other->pattern->role == role &&
		    other->pattern->span_index == sought->pattern->span_index &&
		    other->nearest.has_match)
			return true;
	return false;
}

// A span's name may have several meanings. It needs a START and an END of just one. For `record`,
// it may as well be a probe's name.
static bool is_satisfied(const struct search *search, const struct sought *sought)
{
	const struct pattern *pattern = sought->pattern;

	if (sought->nearest.has_match || pattern->role > ROLE_END)
		return true;
	if (pattern->role == ROLE_HIT)
		return sought->question->is_recorded &&
		       has_matched_as(search, sought, ROLE_START) &&
		       has_matched_as(search, sought, ROLE_END);
	return has_matched_as(search, sought, pattern->role) ||
	       (sought->question->is_recorded &&
		span_may_be_probe(&sought->question->spans.items[pattern->span_index]));
}

struct sought *search_unmatched(const struct search *search, enum source_kind source)
{
	vec_each(sought, &search->patterns)
		if (sought->pattern->source == source && !is_satisfied(search, sought))
			return sought;
	return NULL;
}

struct sought *search_unmatched_in_files(const struct search *search)
{
	return search_unmatched(search, SOURCE_USDT) ?: search_unmatched(search, SOURCE_FUNCTION);
}

bool search_expects_more(const struct search *search)
{
	vec_each(sought, &search->patterns)
		if (sought->is_only_in_loader && search->target->command && !search->target->file)
			return true;
	return false;
}

static void explain_function(const struct search *search, struct sought *unmatched,
			     const char *where, const char *later)
{
	const char *stripped = search->stripped_program;
	DIAG_ORIGIN(unmatched->question->origin);

	if (unmatched->is_only_inlined) {
		diag_note(
			"'%s' is inlined wherever it is called in %s, so it has no return and no span; time its caller, or count its calls with 'usdtprobe count'",
			unmatched->pattern->text, where);
		return;
	}
	diag_note(
		"no such function: '%s' in %s%s; %s%s%s", unmatched->pattern->text, where,
		nearest_describe(&unmatched->nearest), stripped ?: "",
		stripped
			? " is stripped, so only what it exports has a name; install its debug package"
			: "'usdtprobe list' shows them all, given 'func:*'",
		later);
}

static char *describe_target(const struct target *target)
{
	const char *file = target->files.count > 1 ? "the files named" : target->file ?: "",
		   *of = target->file ? " of " : "";

	if (target->is_all)
		return xasprintf("%s%sthe running processes", file, of);
	if (target->command)
		return xasprintf("%s%s%s or what it loaded", file, of, target->command[0]);
	if (target->cgroup)
		return xasprintf("%s%sthe processes of %s", file, of, target->cgroup);
	if (target->pids.count)
		return xasprintf("%s%sprocess %d%s", file, of, target->pids.items[0],
				 target->pids.count > 1 || target->follows ? " and the others"
									   : "");
	return xstrdup(file);
}

int search_explain(struct search *search, struct sought *unmatched)
{
	const struct target *target = search->target;
	bool may_wait =
		!search->is_listing && !target->waits && (target->pids.count || target->cgroup);
	const char *later =
		!may_wait ? ""
		: target->follows || target->cgroup
			? "; --wait waits for a library that is loaded later"
			: "; --wait waits for a library that is loaded later, and -F looks in child processes too";
	char *where = describe_target(target);
	const char *discarded_in = unmatched ? unmatched->discarded_in : search->only_discarded_in;
	DIAG_ORIGIN(unmatched && (search->has_seen_probes || discarded_in)
			    ? unmatched->question->origin
			    : NULL);

	if (unmatched && unmatched->pattern->source == SOURCE_FUNCTION)
		explain_function(search, unmatched, where, later);
	else if (discarded_in)
		diag_note(
			"%s has notes for %s, but they point to no marker: the linker has discarded that code, or a tool has moved it since; use the function that has the probe, or the file as it was linked",
			discarded_in, unmatched ? unmatched->pattern->text : "probes");
	else if (unmatched && search->has_seen_probes && unmatched->pattern->matches_stem)
		diag_note(
			"no such span: '%s' in %s has no probe that ends in %s%s; START..END makes a span of any two probes%s",
			unmatched->pattern->text, where,
			unmatched->pattern->role == ROLE_START ? "start, begin, entry or enter"
							       : "done, end, return or exit",
			nearest_describe(&unmatched->nearest), later);
	else if (unmatched && search->has_seen_probes)
		diag_note("no such probe: '%s' in %s%s; 'usdtprobe list' shows them all%s",
			  unmatched->pattern->text, where, nearest_describe(&unmatched->nearest),
			  later);
	else
		diag_note(
			"no USDT probes in %s; it must be built with <sys/sdt.h>, often by --enable-dtrace, but func:NAME probes any function%s",
			where, later);
	free(where);
	return -ENOENT;
}
