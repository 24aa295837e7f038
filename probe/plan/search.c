#include "plan/search.h"

void search_init(struct search *search, const struct query *query)
{
	*search = (struct search){
		.query = query,
		.nearest = xcalloc(query->patterns.count, sizeof *search->nearest),
		.discarded_in = xcalloc(query->patterns.count, sizeof(char *)),
	};
}

void search_free(struct search *search)
{
	for (size_t i = 0; i < search->query->patterns.count; i++) {
		nearest_free(&search->nearest[i]);
		free(search->discarded_in[i]);
	}
	free(search->discarded_in);
	free(search->only_discarded_in);
	free(search->nearest);
}

static void note_discarded(struct search *search, const struct usdt_file *file, const char *path)
{
	const struct query *query = search->query;

	for (size_t n = 0; n < file->dropped_count; n++)
		for (size_t i = 0; i < query->patterns.count; i++)
			if (!search->discarded_in[i] &&
			    pattern_matches(&query->patterns.items[i], file->dropped[n].provider,
					    file->dropped[n].name))
				search->discarded_in[i] = xstrdup(path);
	if (file->dropped_count && !file->site_count && !search->only_discarded_in)
		search->only_discarded_in = xstrdup(path);
}

int search_read(struct search *search, struct usdt_file *file, int fd, const char *path, int root,
		bool is_named)
{
	struct problem problem;
	enum usdt_status status = usdt_file_read(file, fd, path, root, &problem);

	if (status == USDT_MALFORMED || (status == USDT_NOT_ELF && is_named))
		diag_note(
			"cannot use %s: %s; %s", path, problem.text,
			status == USDT_NOT_ELF
				? "name the program or library itself, or for a script its interpreter"
				: "replace it with a whole copy");
	if (status != USDT_OK)
		return -1;
	if (file->is_debug_data && is_named) {
		usdt_file_free(file);
		return diag_fail(
			"cannot use %s: it is only debug data, and has no code; name the program or library that it belongs to",
			path);
	}
	note_discarded(search, file, path);
	return 0;
}

bool search_offer(struct search *search, const struct usdt_site *site)
{
	const struct query *query = search->query;
	bool is_wanted = !query->patterns.count;

	search->has_seen_probes = true;
	for (size_t i = 0; i < query->patterns.count; i++)
		if (!query->patterns.items[i].is_tracepoint)
			is_wanted |= nearest_offer(&search->nearest[i], &query->patterns.items[i],
						   site->provider, site->name);
	return is_wanted;
}

int search_unmatched(const struct search *search)
{
	for (size_t i = 0; i < search->query->patterns.count; i++)
		if (!search->query->patterns.items[i].is_tracepoint &&
		    !search->nearest[i].has_match)
			return (int)i;
	return -1;
}

static char *describe_place(const struct target *target)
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

int search_explain(struct search *search, int pattern_index)
{
	const struct query *query = search->query;
	const struct target *target = &query->target;
	bool may_wait = query->command != COMMAND_LIST && !target->waits &&
			(target->pids.count || target->cgroup);
	const char *later =
		!may_wait ? ""
		: target->follows || target->cgroup
			? "; --wait waits for a library that is loaded later"
			: "; --wait waits for a library that is loaded later, and -F looks in child processes too";
	char *place = describe_place(target);
	const char *discarded_in = pattern_index >= 0 ? search->discarded_in[pattern_index]
						      : search->only_discarded_in;

	if (discarded_in)
		diag_note(
			"%s has notes for %s, but they point to no marker: the linker has discarded that code, or a tool has moved it since; use the function that has the probe, or the file as it was linked",
			discarded_in,
			pattern_index >= 0 ? query->patterns.items[pattern_index].text : "probes");
	else if (search->has_seen_probes)
		diag_note("no such probe: '%s' in %s%s; 'usdtprobe list' shows them all%s",
			  query->patterns.items[pattern_index].text, place,
			  nearest_describe(&search->nearest[pattern_index]), later);
	else
		diag_note(
			"no USDT probes in %s; it must be built with <sys/sdt.h>, often by --enable-dtrace%s",
			place, later);
	free(place);
	return -1;
}
