#include "target/survey.h"

#include "target/file_filter.h"
#include "target/file_set.h"
#include "target/maps.h"

struct survey {
	struct file_filter filter;
	struct file_set seen;
	survey_handler *handler;
	void *context;
};

char *survey_comm(pid_t pid)
{
	size_t size = 0;
	char *comm = read_process_file(pid, "comm", &size);

	if (comm && size)
		comm[size - 1] = '\0'; // the line break
	return comm;
}

static int survey_process(struct survey *survey, pid_t pid)
{
	struct maps maps;
	int error = maps_read(&maps, pid);

	if (error)
		process_refuse(pid, error);
	for (size_t i = 0; i < maps.mappings.count && !error; i++) {
		const struct mapping *mapping = &maps.mappings.items[i];
		bool is_code = maps_has_code_of(&maps, mapping);
		AUTO_CLOSE int fd = is_code ? mapping_open(maps.thread, mapping) : -1;

		if (is_code && fd < 0 && geteuid())
			diag_note("cannot read %s; sudo can", mapping->path);
		if (fd >= 0 && file_filter_accepts(&survey->filter, fd, mapping->path) &&
		    file_set_add(&survey->seen, fd))
			error = survey->handler(survey->context, fd, mapping->path, maps.thread);
	}
	maps_free(&maps);
	return error;
}

int survey_processes(const struct target *target, pid_list *pids)
{
	AUTO_CLOSE int cgroup = target->cgroup ? cgroup_open(target->cgroup) : -1;
	int error = target->cgroup && cgroup < 0 ? cgroup : process_check_all(target);

	if (error)
		return error;
	if (target->cgroup)
		cgroup_processes(cgroup, pids);
	vec_each(pid, &target->pids)
		vec_push(pids, *pid);
	if (target->follows)
		procfs_add_descendants(pids);
	return 0;
}

int survey_named(const char *name, survey_handler *handler, void *context)
{
	char *path = NULL;
	AUTO_CLOSE int fd = resolve_open(name, &path);
	int error = fd < 0 ? fd : handler(context, fd, path, 0);

	free(path);
	return error;
}

int survey_files(const struct target *target, survey_handler *handler, void *context)
{
	struct survey survey = { .handler = handler, .context = context };
	pid_list pids = { 0 };
	int error;

	if (!target->pids.count && !target->cgroup)
		return survey_named(target->file ?: target->command[0], handler, context);
	survey.filter = file_filter_for(target);
	error = survey_processes(target, &pids);
	for (size_t i = 0; i < pids.count && !error; i++)
		error = survey_process(&survey, pids.items[i]);
	vec_free(&pids);
	file_set_free(&survey.seen);
	file_filter_free(&survey.filter);
	return error;
}
