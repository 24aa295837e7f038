// Tries what tracing needs, one thing at a time, and says what to do about each that fails.
#include "cli/commands.h"
#include "cli/doctor_target.h"
#include "common/sink.h"
#include "common/stop.h"
#include "common/tracefs.h"
#include "engine/engine.h"
#include "target/sideband.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>

struct doctor {
	const struct request *request;
	struct sink sink;
	bool has_failed;
};

static void say(void *context, enum finding finding, const char *text)
{
	struct doctor *doctor = context;
	static const char *const marks[] = { "ok    ", "note  ", "FAIL  " };

	sink_text(&doctor->sink, marks[finding]);
	sink_escaped(&doctor->sink, text, strlen(text), ESCAPE_BARE);
	sink_text(&doctor->sink, "\n");
	sink_flush(&doctor->sink);
	doctor->has_failed |= finding == FINDING_FAILED;
}

static bool check(struct doctor *doctor, bool is_fine, const char *fine, enum finding otherwise,
		  const char *advice)
{
	say(doctor, is_fine ? FINDING_FINE : otherwise, is_fine ? fine : advice);
	return is_fine;
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool may_run_in_real_time(void)
{
	return !sched_setscheduler(0, SCHED_FIFO,
				   &(struct sched_param){ sched_get_priority_max(SCHED_FIFO) }) &&
	       !sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
}

static bool check_privileges(struct doctor *doctor)
{
	bool is_admin = has_capability(CAP_SYS_ADMIN);

	if (!check(doctor, is_admin || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)),
		   "privileges: may load BPF", FINDING_FAILED,
		   "privileges: not permitted to load BPF; run with sudo, or with CAP_BPF and CAP_PERFMON"))
		return false;
	check(doctor, has_capability(CAP_SYS_PTRACE),
	      "privileges: may look into other users' processes", FINDING_REMARK,
	      "privileges: only your own processes can be traced by pid; others need CAP_SYS_PTRACE");
	check(doctor, is_admin || has_capability(CAP_CHECKPOINT_RESTORE),
	      "privileges: may open deleted and memfd files", FINDING_REMARK,
	      "privileges: deleted and memfd libraries need CAP_CHECKPOINT_RESTORE");
	check(doctor, may_run_in_real_time(),
	      "privileges: may hold a process in time to arm its new code", FINDING_REMARK,
	      "privileges: without real-time priority (CAP_SYS_NICE), a process may run on before its new code is armed");
	check(doctor, has_capability(CAP_LEASE),
	      "privileges: may disarm a file before it is overwritten", FINDING_REMARK,
	      "privileges: only your own files can be disarmed before they are overwritten; others need CAP_LEASE");
	return true;
}

// On padding in our own ELF header, for ourselves alone.
static bool can_attach(const struct engine *engine)
{
	AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	fd_list links = { 0 };
	int status = uprobe_attach(engine->programs.on_probe, self, getpid(),
				   &(struct uprobe_site){ .offset = HEADER_PADDING }, 1, &links);

	uprobe_detach(&links);
	return !status;
}

static void check_kernel(struct doctor *doctor)
{
	struct question sample = { .string_max = doctor->request->questions.items->string_max,
				   .keys_max = 1 };
	const question_list questions = { &sample, 1, 1 };
	struct engine engine = { 0 };
	struct sideband *sideband;
	AUTO_CLOSE int tracefs = -1;

	vec_push(&sample.patterns, (struct pattern){ 0 });
	if (check(doctor,
		  !engine_open(&engine, &(struct target){ 0 }, &questions, false) &&
			  !programs_finish(&engine.programs),
		  "kernel: loads the handler, with sleepable uprobes and the ring buffer",
		  FINDING_FAILED,
		  "kernel: refuses the handler; it needs Linux 6.1 or later with BTF, and without lockdown or a seccomp filter against bpf()"))
		check(doctor, can_attach(&engine), "kernel: attaches uprobes", FINDING_FAILED,
		      "kernel: refuses uprobes; they need CONFIG_UPROBE_EVENTS, and without uprobe_multi also CAP_SYS_ADMIN");
	engine_close(&engine);
	vec_free(&sample.patterns);
	check(doctor, uprobe_has_multi(), "kernel: has uprobe_multi, so many sites arm at once",
	      FINDING_REMARK,
	      "kernel: has no sound uprobe_multi, so each site takes about 0.1 s to disarm; Linux 6.10 has one");
	check(doctor, uprobe_optimisation() == OPTIMISES_NOP10,
	      "kernel: wide markers fire without a trap", FINDING_REMARK,
	      "kernel: every hit traps; wide markers are faster from Linux 7.3 on x86-64");
	check(doctor, (sideband = sideband_open(false)) != NULL,
	      "kernel: announces new processes and libraries", FINDING_FAILED,
	      "kernel: refuses perf events; lower kernel.perf_event_paranoid to 2, or add CAP_SYS_ADMIN");
	sideband_close(sideband);
	tracefs = tracefs_open_root();
	check(doctor, tracefs >= 0, "kernel: tracefs is within reach, for tracepoints",
	      FINDING_REMARK,
	      "kernel: tracefs is out of reach, so tracepoint: probes will not work; USDT probes do not need it");
}

int command_doctor(const struct request *request)
{
	struct doctor doctor = { .request = request };

	if (sink_open(&doctor.sink, request->output.path))
		return EXIT_FAILURE;
	if (check_privileges(&doctor))
		check_kernel(&doctor);
	if (request->target.file || target_has_processes(&request->target))
		doctor_check_target(request, say, &doctor);
	return sink_close(&doctor.sink) || doctor.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
