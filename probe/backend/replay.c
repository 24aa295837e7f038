#include "backend/replay.h"

#include "backend/native_state.h"
#include "backend/recorded_memory.h"
#include "backend/replay_plan.h"
#include "source/recorded_source.h"

// A batch stays in the CPU's cache, and a signal waits for no more than one.
enum { BATCH_HITS = 4096, BATCH_BYTES = 64 << 10 };
// A hit's stack is named already, so this register takes it through the machine. The next one
// takes it with its lines.
enum { STACK_REGISTER = 1 };

struct input {
	struct recording *file;
	const struct recorded_hit *next; // NULL at the end
	uint64_t next_ns;
	int *first_plans; // for each site
	uint64_t span_salt;
	uint32_t index; // among the recordings
};

struct replay {
	struct backend backend;
	struct recordings *recordings;
	struct plan plan;
	struct decoder decoder;
	struct native *native;
	bool wants_stacks[2]; // without lines, and with them
	bool wants_sleeps, wants_lines_in_sleeps;
	sleep_list sleeps; // of one hit
	// A heap, with the file whose next hit is earliest first.
	VEC(struct input) inputs;
	uint64_t now_ns, salt_count;
	struct recorded_memory memory;
	struct native_hit hit;
};

static struct replay *replay_of(const struct backend *backend)
{
	return (struct replay *)((char *)backend - offsetof(struct replay, backend));
}

static struct backend *native_of(const struct backend *backend)
{
	return native_backend(replay_of(backend)->native);
}

static void read_next(struct input *input)
{
	input->next = recording_next(input->file);
	input->next_ns = input->next ? input->next->time_ns + input->file->shift_ns : NEVER;
}

static void sift_down(struct replay *replay, size_t at)
{
	struct input *inputs = replay->inputs.items;

	for (size_t child; (child = 2 * at + 1) < replay->inputs.count; at = child) {
		struct input parent = inputs[at];

		child += child + 1 < replay->inputs.count &&
			 inputs[child + 1].next_ns < inputs[child].next_ns;
		if (parent.next_ns <= inputs[child].next_ns)
			return;
		inputs[at] = inputs[child];
		inputs[child] = parent;
	}
}

// A span pairs only within one file, and not across a place where hits are missing.
static void forget_open_spans(struct replay *replay, struct input *input)
{
	input->span_salt = ++replay->salt_count * 0x9e3779b97f4a7c15;
}

// Any hit may have sleeps, whether or not a question is about its probe.
static void run_sleeps(struct replay *replay, struct input *input)
{
	const struct recorded_thread *thread = input->next->thread;
	struct native_hit hit = { .tid = thread->tid,
				  .thread_start = thread->start,
				  .span_salt = input->span_salt };

	replay->sleeps.count = 0;
	recording_sleeps(input->file, replay->wants_lines_in_sleeps, &replay->sleeps);
	vec_each(sleep, &replay->sleeps)
		native_run_sleep(replay->native, &hit, id_in_recording(input->index, hit.tid),
				 sleep);
}

static void run_hit(struct replay *replay, struct input *input)
{
	const struct recorded_hit *recorded = input->next;
	const struct recorded_thread *thread = recorded->thread;
	struct native_hit *hit = &replay->hit;
	int first_plan = input->first_plans[recorded->site];

	if (recorded->flags & HIT_FOLLOWS_GAP)
		forget_open_spans(replay, input);
	if (replay->wants_sleeps)
		run_sleeps(replay, input);
	if (first_plan < 0)
		return;
	replay->memory.site = input->file->contents.sites.items[recorded->site];
	replay->memory.hit = recorded;
	hit->time_ns = input->next_ns;
	hit->span_salt = input->span_salt;
	hit->thread_start = thread->start;
	hit->off_cpu = (struct off_cpu){ thread->runnable_ns, thread->sleeping_ns };
	hit->pid = thread->pid;
	hit->tid = thread->tid;
	hit->uid = thread->uid;
	hit->cpu = recorded->cpu;
	memcpy(hit->comm, thread->comm, sizeof hit->comm);
	replay->native->scratch.registers[MACHINE_SP] = thread->stack_pointer;
	replay->native->scratch.registers[MACHINE_IP] = recorded->address;
	for (int has_lines = 0; has_lines < 2; has_lines++)
		if (replay->wants_stacks[has_lines])
			replay->native->scratch.registers[STACK_REGISTER + has_lines] =
				(uintptr_t)recording_stack(input->file, has_lines);
	native_run_recorded(replay->native, first_plan, hit);
}

static void run_until(struct backend *backend, int other_fd, uint64_t deadline)
{
	struct replay *replay = replay_of(backend);
	struct input *first = replay->inputs.items;
	uint64_t reached_ns = replay->now_ns;

	(void)other_fd;
	for (int i = 0; first->next_ns < deadline; i++) {
		if (i == BATCH_HITS || replay->native->queue.size >= BATCH_BYTES ||
		    backend->control->is_stopped) {
			replay->now_ns = reached_ns;
			return;
		}
		reached_ns = MAX(reached_ns, first->next_ns);
		run_hit(replay, first);
		read_next(first);
		sift_down(replay, 0);
	}
	replay->now_ns = MAX(reached_ns, MIN(deadline, replay->recordings->to_ns));
}

static void drain(struct backend *backend, record_handler *handler, void *context)
{
	native_of(backend)->ops->drain(native_of(backend), handler, context);
}

static void end_interval(struct backend *backend, bool is_last, record_handler *handler,
			 void *context)
{
	native_of(backend)->ops->end_interval(native_of(backend), is_last, handler, context);
}

static int harvest(struct backend *backend, bool is_last, row_handler *handler, void *context)
{
	return native_of(backend)->ops->harvest(native_of(backend), is_last, handler, context);
}

// Nothing tells which probes the missing hits were of, so each question counts them all.
static struct totals totals_of(const struct backend *backend, size_t question)
{
	struct totals totals = backend_totals(backend, question);

	totals.unrecorded =
		recordings_missing(replay_of(backend)->recordings, replay_of(backend)->now_ns);
	totals.hits += totals.unrecorded;
	return totals;
}

static bool is_at_end(const struct backend *backend)
{
	const struct replay *replay = replay_of(backend);

	return backend_is_at_limit(backend) || replay_error(replay) ||
	       (!replay->inputs.items->next && replay->now_ns >= replay->recordings->to_ns);
}

static const struct backend_ops replay_ops = { .drain = drain,
					       .wait = run_until,
					       .end_interval = end_interval,
					       .harvest = harvest,
					       .totals = totals_of,
					       .is_at_limit = is_at_end };

static void start_reading(struct replay *replay)
{
	vec_each(input, &replay->inputs) {
		recordings_rewind(replay->recordings, input->file);
		forget_open_spans(replay, input);
		read_next(input);
	}
	for (size_t i = replay->inputs.count; i--;)
		sift_down(replay, i);
}

static int start_machine(struct replay *replay, const struct replay_setup *setup)
{
	struct sizing sizing;
	int error = sizing_for(&sizing, setup->questions, setup->has_intervals);

	if (error)
		return error;
	sizing_allow_any_arguments(&sizing);
	// The sites may need steps of their own, whatever the questions are.
	sizing.settings.features |= FEATURE_EXPRESSIONS;
	// One hit may make a record for each question, and none must be lost.
	sizing.settings.ring_size = MAX(sizing.settings.ring_size, 64 << 20);
	replay->native = native_new(&replay->plan, &sizing);
	replay->wants_sleeps = sizing.settings.features & FEATURE_SLEEPS;
	replay->wants_lines_in_sleeps = questions_want_lines_in_sleeps(setup->questions);
	native_take_plan(replay->native);
	replay->native->scratch.registers[TRACEPOINT_RECORD_REGISTER] = RECORDED_TEXTS;
	replay->hit.recorded = &replay->memory;
	replay->backend = *native_backend(replay->native);
	replay->backend.ops = &replay_ops;
	replay->backend.replayed_ns = &replay->now_ns;
	replay->decoder = (struct decoder){ .schemas = replay->plan.schemas,
					    .guess_types = replay->backend.control->guess_types };
	start_reading(replay);
	return 0;
}

int replay_open(struct replay **result, const struct replay_setup *setup)
{
	struct replay *replay = *result = xcalloc(1, sizeof *replay);
	struct recordings *recordings = setup->recordings;
	int *first_plans[RECORDINGS_MAX], error;

	replay->recordings = recordings;
	replay->now_ns = recordings->from_ns;
	vec_each(question, setup->questions)
		replay->wants_stacks[question->has_lines] |= question->has_stack;
	plan_init(&replay->plan, setup->questions);
	for (size_t i = 0; i < recordings->files.count; i++) {
		struct recording *file = recordings->files.items[i];

		first_plans[i] = xcalloc(file->contents.sites.count + 1, sizeof **first_plans);
		vec_push(&replay->inputs,
			 (struct input){ .file = file, .first_plans = first_plans[i], .index = i });
	}
	error = replay_plan_sites(&replay->plan, recordings, setup->allows_unmatched, first_plans);
	return error ?: start_machine(replay, setup);
}

void replay_close(struct replay *replay)
{
	if (!replay)
		return;
	if (replay->native)
		native_free(replay->native);
	vec_each(input, &replay->inputs)
		free(input->first_plans);
	vec_free(&replay->inputs);
	vec_free(&replay->memory.wide);
	vec_free(&replay->sleeps);
	plan_free(&replay->plan);
	free(replay);
}

struct backend *replay_backend(struct replay *replay)
{
	return &replay->backend;
}

const struct plan *replay_plan(const struct replay *replay)
{
	return &replay->plan;
}

struct decoder *replay_decoder(struct replay *replay)
{
	return &replay->decoder;
}

const struct stack *replay_stack(const struct stack_sample *sample, bool has_lines)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	return (const struct stack *)(uintptr_t)sample->registers[STACK_REGISTER + has_lines];
}

bool replay_has_cut_texts(const struct replay *replay)
{
	return replay->memory.cut_count;
}

int replay_error(const struct replay *replay)
{
	vec_each(input, &replay->inputs)
		if (input->file->error)
			return input->file->error;
	return 0;
}
