#include "plan/catalog.h"

#include "common/hash.h"
#include "plan/describe.h"
#include "target/maps.h"
#include "target/twin.h"

#include <fcntl.h>

struct known_file {
	struct file_id key;
	struct stat status;
	struct binary *binary; // or NULL
	UT_hash_handle hh;
};

struct explained {
	UT_hash_handle hh;
	char *message;
};

void catalog_init(struct catalog *catalog, struct plan *plan, bool may_optimise)
{
	*catalog = (struct catalog){ .plan = plan, .may_optimise = may_optimise };
	search_init(&catalog->search, plan->query);
}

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

static void explain_gaps(struct catalog *catalog, const struct usdt_site *site,
			 const struct source *source)
{
	for (size_t i = 0; i < source->argument_count; i++)
		if (source->arguments[i].operand.kind == OPERAND_UNREADABLE)
			explain_once(
				catalog,
				xasprintf(
					"%s:%s: arg%zu (%s) cannot be read, and shows as unknown: %s",
					site->provider, site->name, i,
					source->arguments[i].operand.text,
					source->arguments[i].operand.why_unreadable));
	if (site->has_more_operands)
		explain_once(catalog, xasprintf("%s:%s: only the first %d arguments are read",
						site->provider, site->name, USDT_OPERANDS_MAX));
	if (site->semaphore_is_unreachable)
		explain_once(
			catalog,
			xasprintf(
				"%s:%s may never fire: the kernel cannot raise its semaphore; define that in the section .probes",
				site->provider, site->name));
}

static void add_once(place_list *places, struct uprobe_place place)
{
	vec_each(known, places)
		if (known->offset == place.offset)
			return;
	vec_push(places, place);
}

static void add_anchor(struct binary *binary, const struct usdt_site *site)
{
	add_once(&binary->anchors,
		 (struct uprobe_place){ site->anchor_offset, site->semaphore_offset, 0 });
}

// Raises another probe's semaphore, without the cost of a trap at its sites.
static void raise_companion(struct binary *binary, const struct usdt_file *file,
			    const char *provider, const char *name)
{
	for (const struct usdt_site *site = file->sites; site < file->sites + file->site_count;
	     site++) {
		if (!site->semaphore_offset || !probe_names_equal(site->provider, provider) ||
		    !probe_names_equal(site->name, name))
			continue;
		if (site->anchor_offset)
			add_anchor(binary, site);
		else if (!site->semaphore_is_aliased)
			add_once(&binary->places,
				 (struct uprobe_place){ HEADER_ANCHOR, site->semaphore_offset, 0 });
	}
}

static int plan_site(struct catalog *catalog, struct binary *binary, struct usdt_file *file,
		     const struct usdt_site *site)
{
	const struct query *query = catalog->plan->query;
	enum site_code code = usdt_site_code(file, site);
	bool is_wide = code == SITE_WIDE_NOP && catalog->may_optimise;
	const char *companion = signature_companion(&query->signatures, site);
	struct problem problem;
	struct source source;
	int first_step;

	if (code == SITE_NOT_A_NOP) {
		explain_once(
			catalog,
			xasprintf(
				"%s:%s is left out where the note in %s does not point to a nop; rebuild the file",
				site->provider, site->name, binary->path));
		return 0;
	}
	if (site->semaphore_is_aliased && !site->anchor_offset) {
		diag_note(
			"the kernel cannot raise the semaphore of %s:%s safely; link %s with -z separate-loadable-segments",
			site->provider, site->name, binary->path);
		return EXIT_FAILURE;
	}
	plan_describe(query, plan_pattern_for(query, site->provider, site->name, false), file, site,
		      &source);
	source.address += is_wide;
	explain_gaps(catalog, site, &source);
	if ((first_step = plan_add(catalog->plan, &source, &problem)) < 0) {
		problem_report(&problem);
		return EXIT_USAGE;
	}
	vec_push(&binary->places,
		 (struct uprobe_place){ site->offset + is_wide,
					site->anchor_offset ? 0 : site->semaphore_offset,
					first_step });
	if (site->anchor_offset)
		add_anchor(binary, site);
	if (companion)
		raise_companion(binary, file, site->provider, companion);
	return 0;
}

static void plan_file(struct catalog *catalog, struct binary *binary, pid_t thread)
{
	AUTO_CLOSE int root = thread ? process_open_root(thread) : -1;
	// If the file that the user named cannot be used, that is the end of the run.
	bool is_named = !thread && !catalog->binaries.count;
	struct usdt_file file;

	fstat(binary->fd, &binary->status);
	if (search_read(&file, binary->fd, binary->path, root, is_named)) {
		if (is_named)
			catalog->failure = EXIT_FAILURE;
		return;
	}
	if (file.site_count && !usdt_file_is_native(&file)) {
		diag_note("%s is for another kind of machine; 'usdtprobe list' can still read it",
			  binary->path);
		catalog->failure = is_named ? EXIT_FAILURE : catalog->failure;
	} else {
		for (size_t i = 0; i < file.site_count && !catalog->failure; i++)
			if (search_offer(&catalog->search, &file.sites[i]))
				catalog->failure =
					plan_site(catalog, binary, &file, &file.sites[i]);
	}
	usdt_file_free(&file);
	binary->version++;
}

void catalog_retract(struct binary *binary)
{
	vec_free(&binary->places);
	vec_free(&binary->anchors);
	binary->version++;
}

void catalog_reread(struct catalog *catalog, struct binary *binary)
{
	catalog_retract(binary);
	plan_file(catalog, binary, 0);
}

static void free_binary(struct binary *binary)
{
	catalog_retract(binary);
	close(binary->fd);
	free(binary->path);
	free(binary);
}

static struct binary *read_binary(struct catalog *catalog, int fd, const struct stat *status,
				  const char *path, pid_t thread)
{
	struct binary *binary;

	// Two containers of one image see the same inode under two names; armed twice, it would
	// report each hit twice.
	vec_each(other, &catalog->binaries)
		if (file_is_unchanged(status, &(*other)->status) &&
		    files_are_twins(fd, (*other)->fd))
			return *other;
	if (catalog->is_complete && thread)
		return NULL;
	binary = xcalloc(1, sizeof *binary);
	binary->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	binary->path = xstrdup(path);
	plan_file(catalog, binary, thread);
	if (binary->places.count)
		return *vec_push(&catalog->binaries, binary);
	free_binary(binary);
	return NULL;
}

struct binary *catalog_add(struct catalog *catalog, int fd, const char *path, pid_t thread)
{
	struct known_file seen = { 0 }, *known;

	if (catalog->failure || fstat(fd, &seen.status))
		return NULL;
	seen.key = (struct file_id){ seen.status.st_dev, seen.status.st_ino };
	HASH_FIND(hh, catalog->known, &seen.key, sizeof seen.key, known);
	// The inode of a file that we do not hold open may have been given to another.
	if (known && (known->binary || thread) && file_is_unchanged(&known->status, &seen.status))
		return known->binary;
	if (known && known->binary && known->binary->status.st_dev == seen.status.st_dev)
		return known->binary;
	if (!known) {
		known = xmemdup(&seen, sizeof seen);
		HASH_ADD(hh, catalog->known, key, sizeof known->key, known);
	}
	known->status = seen.status;
	return known->binary = read_binary(catalog, fd, &seen.status, path, thread);
}

void catalog_free(struct catalog *catalog)
{
	HASH_FREE_ALL(catalog->known, free);
	for (struct explained *explained = catalog->explained; explained;
	     explained = explained->hh.next)
		free(explained->message);
	HASH_FREE_ALL(catalog->explained, free);
	vec_each(binary, &catalog->binaries)
		free_binary(*binary);
	vec_free(&catalog->binaries);
	search_free(&catalog->search);
}
