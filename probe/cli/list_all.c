#include "cli/list_all.h"

#include "output/process_listing.h"
#include "target/file_filter.h"
#include "target/file_set.h"
#include "target/maps.h"
#include "target/survey.h"

#include <errno.h>

struct scan {
	struct search *search;
	struct file_filter filter;
	struct file_set by_mapping, by_inode; // both lead to a struct file_probes
	VEC(struct file_probes *) files;
	struct file_probes unwanted; // stands for each file that the filter refuses
	probed_processes processes;
};

static int by_name(const void *left, const void *right)
{
	const struct usdt_name *a = left, *b = right;

	return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static void count_probes(struct search *search, const struct usdt_file *file,
			 struct file_probes *probes)
{
	struct usdt_name *names = xcalloc(file->site_count + 1, sizeof *names);

	for (size_t i = 0; i < file->site_count; i++)
		if (search_offer(search, SOURCE_USDT, file->sites[i].provider, file->sites[i].name))
			names[probes->site_count++] =
				(struct usdt_name){ file->sites[i].provider, file->sites[i].name };
	qsort(names, probes->site_count, sizeof *names, by_name);
	for (size_t i = 0; i < probes->site_count; i++) {
		probes->probe_count += !i || by_name(&names[i - 1], &names[i]) != 0;
		if (!i || strcmp(names[i - 1].provider, names[i].provider) != 0)
			vec_push(&probes->providers, xstrdup(names[i].provider));
	}
	free(names);
}

// Returns NULL with errno set if the file cannot be opened.
static struct file_probes *read_mapped_file(struct scan *scan, pid_t thread,
					    const struct mapping *mapping)
{
	AUTO_CLOSE int fd = mapping_open(thread, mapping);
	struct file_probes *probes;
	struct usdt_file file;
	void **known;

	if (fd < 0)
		return fd == -EINVAL ? &scan->unwanted : NULL; // a device has no probes
	if (!file_filter_accepts(&scan->filter, fd, mapping->path))
		return &scan->unwanted;
	if (*(known = file_set_value_of(&scan->by_inode, fd)))
		return *known;
	*known = probes = xcalloc(1, sizeof *probes);
	probes->path = xstrdup(mapping->path);
	vec_push(&scan->files, probes);
	if (!search_read(scan->search, &file, fd, mapping->path, -1, false)) {
		count_probes(scan->search, &file, probes);
		usdt_file_free(&file);
	}
	return probes;
}

static void add_file(struct probed_process *process, const struct file_probes *probes)
{
	vec_each(file, &process->files)
		if (*file == probes)
			return;
	vec_push(&process->files, probes);
}

// Returns whether all of the process could be read.
static bool scan_process(struct scan *scan, pid_t pid)
{
	struct probed_process process = { .pid = pid };
	struct maps maps;
	bool is_whole = !maps_read(&maps, pid);

	vec_each(mapping, &maps.mappings) {
		const struct file_probes *probes;
		void **known;

		if (!maps_has_code_of(&maps, mapping))
			continue;
		// The path is part of the key, as the subvolumes of btrfs repeat inode numbers.
		known = file_set_value(&scan->by_mapping, mapping->device, mapping->inode,
				       mapping->path);
		probes = *known = *known ?: read_mapped_file(scan, maps.thread, mapping);
		is_whole &= probes != NULL;
		if (probes && probes->site_count)
			add_file(&process, probes);
	}
	maps_free(&maps);
	if (process.files.count && (process.comm = survey_comm(pid)))
		vec_push(&scan->processes, process);
	else
		vec_free(&process.files);
	return is_whole || !process_live_thread(pid);
}

static void scan_free(struct scan *scan)
{
	vec_each(process, &scan->processes) {
		free(process->comm);
		vec_free(&process->files);
	}
	vec_each(file, &scan->files) {
		vec_each(provider, &(*file)->providers)
			free(*provider);
		vec_free(&(*file)->providers);
		free((*file)->path);
		free(*file);
	}
	vec_free(&scan->processes);
	vec_free(&scan->files);
	file_set_free(&scan->by_mapping);
	file_set_free(&scan->by_inode);
	file_filter_free(&scan->filter);
}

void list_all(struct search *search, struct sink *sink, bool is_json)
{
	struct scan scan = { .search = search, .filter = file_filter_for(search->target) };
	pid_list pids = { 0 };
	size_t unread = 0;

	procfs_processes(&pids);
	vec_each(pid, &pids)
		unread += *pid != getpid() && !scan_process(&scan, *pid);
	if (is_json)
		process_listing_json(sink, &scan.processes);
	else
		process_listing_text(sink, &scan.processes);
	sink_flush(sink);
	if (unread)
		diag_note("could not read %zu of %zu processes%s", unread, pids.count,
			  geteuid() ? "; run with sudo to see them" : "");
	vec_free(&pids);
	scan_free(&scan);
}
