#include "target/survey.h"

#include "common/hash.h"
#include "target/maps.h"
#include "target/resolve.h"

struct file_id {
	uint64_t device, inode;
};

struct seen_file {
	struct file_id key;
	UT_hash_handle hh;
};

struct survey {
	struct file_choice choice;
	struct seen_file *seen;
	survey_handler *handler;
	void *context;
};

static bool is_new(struct survey *survey, int fd)
{
	struct seen_file file = { 0 }, *known;
	struct stat status;

	if (fstat(fd, &status))
		return false;
	file.key = (struct file_id){ status.st_dev, status.st_ino };
	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): hashed by bytes
	HASH_FIND(hh, survey->seen, &file.key, sizeof file.key, known);
	if (known)
		return false;
	known = xmemdup(&file, sizeof file);
	HASH_ADD(hh, survey->seen, key, sizeof known->key, known);
	return true;
}

static int survey_process(struct survey *survey, pid_t pid)
{
	struct maps maps;
	int status = maps_read(&maps, pid) ? process_refuse(pid) : 0;

	for (size_t i = 0; i < maps.mappings.count && !status; i++) {
		const struct mapping *mapping = &maps.mappings.items[i];
		bool is_code = maps_has_code_of(&maps, mapping);
		AUTO_CLOSE int fd = is_code ? mapping_open(maps.thread, mapping) : -1;

		if (is_code && fd < 0 && geteuid())
			diag_note("cannot read %s; sudo can", mapping->path);
		if (fd >= 0 && file_choice_accepts(&survey->choice, fd, mapping->path) &&
		    is_new(survey, fd))
			status = survey->handler(survey->context, fd, mapping->path, maps.thread);
	}
	maps_free(&maps);
	return status;
}

int survey_processes(const struct target *target, pid_list *pids)
{
	AUTO_CLOSE int cgroup = target->cgroup ? cgroup_open(target->cgroup) : -1;

	if (target->cgroup && cgroup < 0)
		return -1;
	if (target->cgroup)
		cgroup_processes(cgroup, pids);
	vec_each(pid, &target->pids) {
		if (process_check(*pid))
			return -1;
		vec_push(pids, *pid);
	}
	if (target->follows)
		procfs_add_descendants(pids);
	return 0;
}

static int survey_named(const char *name, survey_handler *handler, void *context)
{
	char *path = NULL;
	AUTO_CLOSE int fd = resolve_open(name, &path);
	int status = fd < 0 ? -1 : handler(context, fd, path, 0);

	free(path);
	return status;
}

int survey_files(const struct target *target, survey_handler *handler, void *context)
{
	struct survey survey = { .handler = handler, .context = context };
	pid_list pids = { 0 };
	int status;

	if (!target->pids.count && !target->cgroup)
		return survey_named(target->file ?: target->command[0], handler, context);
	survey.choice = file_choice_for(target->file);
	status = survey_processes(target, &pids);
	for (size_t i = 0; i < pids.count && !status; i++)
		status = survey_process(&survey, pids.items[i]);
	vec_free(&pids);
	HASH_FREE_ALL(survey.seen, free);
	return status;
}
