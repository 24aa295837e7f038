#include "cli/doctor_target.h"

#include "query/quirks.h"
#include "source/function_site.h"
#include "source/marker_choice.h"
#include "source/search.h"
#include "source/source.h"
#include "target/liveness.h"
#include "target/survey.h"

#include <stdarg.h>
#include <stdio.h>

struct probed_file {
	char *path;
	struct file_numbers numbers;
	struct markers markers;
	const struct quirk *quirk;
	bool has_switch; // some process was started with the quirk's
};

struct examination {
	const struct request *request;
	struct search search;
	enum uprobe_optimisation optimisation;
	VEC(struct probed_file) files;
	finding_handler *handler;
	void *context;
};

PRINTF_LIKE(3)
static void say(struct examination *examination, enum finding finding, const char *format, ...)
{
	char text[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	examination->handler(examination->context, finding, text);
}

static void check_sites(struct examination *examination, const struct usdt_file *file,
			struct probed_file *probed)
{
	struct marker_file markers = { .file = file, .optimisation = examination->optimisation };
	const char *said = NULL;

	for (const struct usdt_site *site = file->sites; site < file->sites + file->site_count;
	     site++) {
		struct marker_choice choice;

		if (!search_offer(&examination->search, SOURCE_USDT, site->provider, site->name))
			continue;
		choice = marker_choose(&markers, site);
		if (!usdt_file_is_native(file))
			choice.obstacle = "the file is for another kind of machine";
		if (!choice.obstacle)
			markers_add(&probed->markers, file, site, choice.skipped);
		else if (choice.obstacle != said)
			say(examination, FINDING_FAILED, "target: %s:%s in %s cannot be armed: %s",
			    site->provider, site->name, probed->path, said = choice.obstacle);
		probed->quirk = probed->quirk ?: quirk_of(site->provider, site->name);
	}
	marker_file_close(&markers);
}

static int add_function_site(void *markers, struct site *site)
{
	markers_add_instruction(markers, site->function->image, site->address);
	return 0;
}

static int check_file(void *context, int fd, const char *path, pid_t thread)
{
	struct examination *examination = context;
	struct probed_file *probed;
	struct usdt_file file;
	int error = search_read(&examination->search, &file, fd, path, -1, !thread);
	size_t count;

	if (error)
		return thread ? 0 : error;
	probed = vec_push(&examination->files, (struct probed_file){ .path = xstrdup(path) });
	check_sites(examination, &file, probed);
	function_source.each_site(&examination->search, &file, add_function_site, &probed->markers);
	markers_sort(&probed->markers);
	if ((count = probed->markers.sites.count)) {
		probed->numbers = file_numbers_of(fd);
		say(examination, FINDING_FINE, "target: %s has %zu probe site%s", path, count,
		    count == 1 ? "" : "s");
	}
	usdt_file_free(&file);
	return 0;
}

static void check_process(struct examination *examination, struct probed_file *probed, pid_t pid)
{
	enum gap_reason reason = GAP_NONE;
	bias_list biases = { 0 };
	struct space space;

	space_open(&space, pid);
	space_find_loads(&space, &probed->numbers, &probed->markers, &biases);
	vec_each(bias, &biases)
		reason = reason
				 ?: liveness_check(&space, &probed->numbers, &probed->markers,
						   *bias, false);
	if (biases.count && !reason && probed->markers.semaphores.count && space.memory < 0)
		reason = GAP_SEMAPHORE;
	if (reason)
		say(examination, FINDING_FAILED,
		    "target: hits in %s would be missed in process %d: %s", probed->path, pid,
		    gap_reason_text(reason));
	probed->has_switch |= biases.count && quirk_is_switched_on(probed->quirk, pid);
	vec_free(&biases);
	space_close(&space);
}

static void check_processes(struct examination *examination)
{
	const struct target *target = &examination->request->target;
	pid_list pids = { 0 };

	if (!target_has_processes(target))
		procfs_processes(&pids);
	else if (!target->command)
		survey_processes(target, &pids);
	vec_each(probed, &examination->files)
		vec_each(pid, &pids)
			if (probed->markers.sites.count && process_may_map(*pid, &probed->numbers))
				check_process(examination, probed, *pid);
	vec_each(probed, &examination->files)
		if (probed->quirk && !probed->has_switch &&
		    !(target->command && quirk_is_switched_on(probed->quirk, getpid())))
			say(examination, FINDING_REMARK, "target: %s", probed->quirk->advice);
	if (!target->follows && procfs_have_children(&target->pids))
		say(examination, FINDING_REMARK, "target: has children, which only -F traces");
	vec_free(&pids);
}

void doctor_check_target(const struct request *request, finding_handler *handler, void *context)
{
	struct examination examination = { .request = request,
					   .optimisation = uprobe_optimisation(),
					   .handler = handler,
					   .context = context };
	struct search *search = &examination.search;

	search_init(search, &request->target, &request->questions);
	if (survey_files(&request->target, check_file, &examination)) {
		say(&examination, FINDING_FAILED, "target: cannot be read");
	} else if ((!search->has_seen_probes && !search->patterns.count) ||
		   search_unmatched_in_files(search)) {
		search_explain(search, search_unmatched_in_files(search));
		say(&examination, FINDING_FAILED, "target: has no %s",
		    search->has_seen_probes ? "such probe" : "USDT probes");
	} else {
		check_processes(&examination);
	}
	vec_each(probed, &examination.files) {
		markers_free(&probed->markers);
		free(probed->path);
	}
	vec_free(&examination.files);
	search_free(search);
}
