// Tries what tracing needs, one thing at a time, and says what to do about each that fails.
#include "cli/commands.h"
#include "common/sink.h"
#include "common/stop.h"
#include "common/tracefs.h"
#include "engine/engine.h"

#include "plan/search.h"
#include "query/quirks.h"
#include "target/maps.h"
#include "target/sideband.h"
#include "target/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>

struct doctor {
	const struct query *query;
	struct search search;
	struct sink sink;
	bool has_failed;
};

enum finding { FINE, REMARK, FAILED };

static void say(struct doctor *doctor, enum finding finding, const char *text)
{
	static const char *const marks[] = { "ok    ", "note  ", "FAIL  " };

	sink_text(&doctor->sink, marks[finding]);
	sink_escaped(&doctor->sink, text, strlen(text), ESCAPE_BARE);
	sink_text(&doctor->sink, "\n");
	sink_flush(&doctor->sink);
	doctor->has_failed |= finding == FAILED;
}

static bool check(struct doctor *doctor, bool is_fine, const char *fine, enum finding otherwise,
		  const char *advice)
{
	say(doctor, is_fine ? FINE : otherwise, is_fine ? fine : advice);
	return is_fine;
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool check_privileges(struct doctor *doctor)
{
	bool is_admin = has_capability(CAP_SYS_ADMIN);

	if (!check(doctor, is_admin || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)),
		   "privileges: may load BPF", FAILED,
		   "privileges: not permitted to load BPF; run with sudo, or with CAP_BPF and CAP_PERFMON"))
		return false;
	check(doctor, has_capability(CAP_SYS_PTRACE),
	      "privileges: may look into other users' processes", REMARK,
	      "privileges: only your own processes can be traced by pid; others need CAP_SYS_PTRACE");
	check(doctor, is_admin || has_capability(CAP_CHECKPOINT_RESTORE),
	      "privileges: may open deleted and memfd files", REMARK,
	      "privileges: deleted and memfd libraries need CAP_CHECKPOINT_RESTORE");
	return true;
}

// On padding in our own ELF header, for ourselves alone.
static bool can_attach(const struct engine *engine)
{
	AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	fd_list links = { 0 };
	int status = uprobe_attach(engine->probe_program, self, getpid(),
				   &(struct uprobe_place){ .offset = HEADER_ANCHOR }, 1, &links);

	uprobe_detach(&links);
	return !status;
}

static void check_kernel(struct doctor *doctor)
{
	struct query sample = { .string_max = doctor->query->string_max, .keys_max = 1 };

	struct engine engine = { 0 };
	struct sideband *sideband;
	AUTO_CLOSE int tracefs = -1;

	vec_push(&sample.patterns, (struct pattern){ 0 });
	if (check(doctor, !engine_open(&engine, &sample),
		  "kernel: loads the handler, with sleepable uprobes and the ring buffer", FAILED,
		  "kernel: refuses the handler; it needs Linux 6.1 or later with BTF, and without lockdown or a seccomp filter against bpf()"))
		check(doctor, can_attach(&engine), "kernel: attaches uprobes", FAILED,
		      "kernel: refuses uprobes; they need CONFIG_UPROBE_EVENTS, and without uprobe_multi also CAP_SYS_ADMIN");
	engine_close(&engine);
	vec_free(&sample.patterns);
	check(doctor, uprobe_has_multi(), "kernel: has uprobe_multi, so many sites arm at once",
	      REMARK,
	      "kernel: has no sound uprobe_multi, so each site takes about 0.1 s to disarm; Linux 6.10 has one");
	check(doctor, uprobe_has_safe_optimisation(), "kernel: wide markers fire without a trap",
	      REMARK, "kernel: every hit traps; wide markers are faster from Linux 7.3 on x86-64");
	check(doctor, (sideband = sideband_open()) != NULL,
	      "kernel: announces new processes and libraries", FAILED,
	      "kernel: refuses perf events; lower kernel.perf_event_paranoid to 2, or add CAP_SYS_ADMIN");
	sideband_close(sideband);
	tracefs = tracefs_open_root();
	check(doctor, tracefs >= 0, "kernel: tracefs is within reach, for tracepoints", REMARK,
	      "kernel: tracefs is out of reach, so tracepoint: probes will not work; USDT probes do not need it");
}

static int check_file(void *context, int fd, const char *path, pid_t thread)
{
	struct doctor *doctor = context;
	const char *advice = NULL;
	struct usdt_file file;
	size_t count = 0;
	char *text;

	if (search_read(&file, fd, path, -1, !thread))
		return thread ? 0 : -1;
	for (const struct usdt_site *site = file.sites; site < file.sites + file.site_count;
	     site++) {
		bool is_wanted = search_offer(&doctor->search, site);

		count += is_wanted;
		advice = advice ?: is_wanted ? quirk_of(site->provider, site->name) : NULL;
	}
	text = xasprintf("target: %s has %zu probe site%s%s", path, count, count == 1 ? "" : "s",
			 usdt_file_is_native(&file) ? "" : ", but is for another kind of machine");
	if (count)
		say(doctor, usdt_file_is_native(&file) ? FINE : FAILED, text);
	if (advice)
		say(doctor, REMARK, advice);
	free(text);
	usdt_file_free(&file);
	return 0;
}

static void check_target(struct doctor *doctor)
{
	const struct target *target = &doctor->query->target;
	struct search *search = &doctor->search;

	if (survey_files(target, check_file, doctor)) {
		say(doctor, FAILED, "target: cannot be read");
	} else if (!search->has_seen_probes || search_unmatched(search) >= 0) {
		search_explain(search, search_unmatched(search));
		say(doctor, FAILED,
		    search->has_seen_probes ? "target: has no such probe"
					    : "target: has no USDT probes");
	} else if (!target->follows && procfs_have_children(&target->pids)) {
		say(doctor, REMARK, "target: has children, which only -F traces");
	}
}

int command_doctor(const struct query *query)
{
	struct doctor doctor = { .query = query };

	if (sink_open(&doctor.sink, query->output))
		return EXIT_FAILURE;
	search_init(&doctor.search, query);
	if (check_privileges(&doctor))
		check_kernel(&doctor);
	if (query->target.file || target_has_processes(&query->target))
		check_target(&doctor);
	search_free(&doctor.search);
	return sink_close(&doctor.sink) || doctor.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
