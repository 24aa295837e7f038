#include "cli/recorder.h"

#include "common/procfs.h"
#include "common/stop.h"
#include "recording/sleeps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

// As for a trace; see record/holdback.c.
#define GUESS_WAIT_NS (30 * NS_PER_MS)
enum { GUESS_SAMPLES_MAX = 4096 };
// Slow spans come in bursts, and each save has its cost.
#define SAVE_PERIOD_NS NS_PER_S

static int save_fd = -1;

static void ask_to_save(int signal)
{
	int saved_errno = errno;

	(void)signal;
	eventfd_write(save_fd, 1);
	errno = saved_errno;
}

static char *read_boot_id(void)
{
	char *id = read_file_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", NULL);

	if (id)
		id[strcspn(id, "\n")] = '\0';
	return id;
}

// A launched command's own arguments may be secret, so only its name is kept.
static char *describe_command(char *const *words)
{
	struct sink text;
	char *command;

	sink_open_memory(&text);
	sink_text(&text, "usdtprobe");
	for (bool is_last = false; *++words; is_last = !strcmp(*words, "--")) {
		sink_printf(&text, strpbrk(*words, " \t\"*?[(&|<>;$") ? " '%s'" : " %s", *words);
		if (is_last)
			break;
	}
	command = xstrdup(sink_string(&text));
	sink_close(&text);
	return command;
}

static void describe_run(struct contents *contents, const struct request *request)
{
	const struct question *question = request->questions.items;
	struct utsname system;

	uname(&system);
	contents->writer = xstrdup(VERSION);
	contents->host = xstrdup(system.nodename);
	contents->machine = xstrdup(system.machine);
	contents->boot_id = read_boot_id();
	contents->command = describe_command(request->record.words);
	contents->filter = question->filter.root ? xstrdup(question->filter.label) : NULL;
	contents->string_max = question->string_max;
	contents->has_stacks = question->has_stack;
	contents->has_lines = question->has_lines;
	contents->has_cpu_times = question->has_cpu_parts;
	contents->has_sleeps = question->has_sleeps;
}

int recorder_open(struct recorder *recorder, const struct request *request)
{
	int error = writer_open(&recorder->writer,
				&(struct writer_options){ .path = request->output.path,
							  .replaces = request->record.replaces,
							  .last_ns = request->record.last_ns });

	recorder->request = request;
	recorder->signal_fd = -1;
	recorder->guesses_due_ns = NEVER;
	recorder->writer.gaps = &recorder->gaps;
	sink_open_memory(&recorder->stack);
	sink_open_memory(&recorder->sleeps_message);
	describe_run(&recorder->writer.contents, request);
	return error;
}

// Returns the present time on the clock of the hits.
static uint64_t read_clock(struct recorder *recorder)
{
	uint64_t now_ns = timestamps_check(&recorder->timestamps);
	clock_reading_list *clock = &recorder->writer.contents.clock;

	while (clock->count < recorder->timestamps.anchors.count) {
		struct anchor anchor = recorder->timestamps.anchors.items[clock->count];

		vec_push(clock, (struct clock_reading){ anchor.time_ns, anchor.unix_ns });
		recorder->writer.has_new_contents = true;
	}
	return now_ns;
}

void recorder_take_signal(struct recorder *recorder)
{
	if (!recorder->request->record.last_ns)
		return;
	recorder->signal_fd = save_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ask_to_save, .sa_flags = SA_RESTART },
		  NULL);
}

// The supervisor's thread may be adding a schema.
static void add_new_sites(struct recorder *recorder)
{
	struct writer *writer = &recorder->writer;
	size_t count = __atomic_load_n(&recorder->plan->schema_count, __ATOMIC_ACQUIRE);

	while (recorder->sites.count < count) {
		const struct schema *schema = &recorder->plan->schemas[recorder->sites.count];
		struct captured_site *captured =
			vec_push(&recorder->sites, (struct captured_site){ 0 });
		uint32_t index = writer->contents.sites.count;
		struct recorded_site *site;

		if (!schema->site || writer->error)
			continue;
		site = contents_add_site(&writer->contents,
					 (struct wire){ .at = schema->site,
							.end = schema->site + schema->site_size });
		writer->has_new_contents = true;
		if (site && site->source != SOURCE_KINDS) {
			*captured = captured_site_of(schema, site, index);
			continue;
		}
		writer->error = diag_error(
			E2BIG, "the recording has no room to describe %.200s; name fewer probes",
			schema->label);
		stop_request();
	}
}

void recorder_start(struct recorder *recorder)
{
	add_new_sites(recorder);
	writer_start(&recorder->writer);
}

static void count_losses(struct recorder *recorder)
{
	uint64_t count = lost_places_check(&recorder->lost_places, recorder->backend);

	if (count)
		writer_add_lost(&recorder->writer, count);
}

static inline void advance_in_ring(struct recorder *recorder, uint64_t size)
{
	if (lost_places_advance(&recorder->lost_places, size))
		count_losses(recorder);
}

static inline uint32_t gap_flag(const struct recorder *recorder)
{
	return lost_places_may_be_here(&recorder->lost_places) ? HIT_FOLLOWS_GAP : 0;
}

static struct recorded_text text_of_message(const struct sink *message)
{
	return (struct recorded_text){ .bytes = message->start,
				       .length = message->cursor - message->start };
}

// Equal stacks are one object, and often follow each other.
static struct recorded_text text_of_stack(struct recorder *recorder, const struct stack *stack)
{
	struct sink *message = &recorder->stack;

	if (stack != recorder->last_stack) {
		sink_clear(message);
		stack_encode(message, recorder->last_stack = stack);
	}
	return text_of_message(message);
}

// A thread's wake-up is in the ring before the thread runs again, and so before its next hit.
static struct recorded_text text_of_sleeps(struct recorder *recorder, uint32_t tid)
{
	recorder->sleeps.count = 0;
	sleep_log_take(recorder->sleep_log, tid, &recorder->sleeps);
	sink_clear(&recorder->sleeps_message);
	sleeps_encode(&recorder->sleeps_message, &recorder->sleeps);
	return text_of_message(&recorder->sleeps_message);
}

static void decide_guesses(struct recorder *recorder)
{
	guesses_decide(&recorder->guesses);
	recorder->guessed_ns = read_clock(recorder);
	recorder->guesses_due_ns = NEVER;
}

static __attribute__((noinline)) void observe_guesses(struct recorder *recorder,
						      const struct record *record)
{
	struct hit hit;

	hit_decode(&hit,
		   &(struct decoder){ .schemas = recorder->plan->schemas,
				      .guess_types = recorder->guesses.guess_types },
		   record);
	// NULL says nothing, and later hits may still point to text.
	for (size_t i = 0; i < hit.schema->fields.count; i++)
		if (hit.data[i].kind == FIELD_GUESS && !hit.data[i].number)
			hit.data[i].kind = FIELD_INTEGER;
	guesses_observe(&recorder->guesses, &hit);
	recorder->guesses_due_ns = MIN(recorder->guesses_due_ns, record->time_ns + GUESS_WAIT_NS);
	if (recorder->guesses.samples.count >= GUESS_SAMPLES_MAX)
		decide_guesses(recorder);
}

// Until a guess is known to be text, it reads only what is in memory already. Once it is known to
// be a number, it reads nothing. The recording must say if a text is missing for those reasons.
static void take_guesses(struct recorder *recorder, const struct captured_site *captured,
			 const struct record *record)
{
	bool has_undecided = false;

	for (size_t i = 0; i < captured->field_count; i++) {
		struct captured_field field = captured->fields[i];
		struct recorded_value *value = &captured->site->values.items[field.value];
		const struct recorded_text *text = &recorder->values.texts[field.value];
		uint64_t address = recorder->values.numbers[field.value];
		enum guess_type type;
		bool is_short;

		if (field.kind != FIELD_GUESS || !address)
			continue;
		type = recorder->guesses.guess_types[field.guess];
		has_undecided |= type == GUESS_UNDECIDED;
		is_short = (text->flags & TEXT_UNKNOWN) ||
			   ((text->flags & TEXT_CUT) &&
			    text->length + 4 <= recorder->writer.contents.string_max);
		if (is_short && !value->lacks_text && address >= TEXT_PAGE &&
		    (type != GUESS_TEXT || record->time_ns < recorder->guessed_ns))
			recorder->writer.has_new_contents = value->lacks_text = true;
	}
	if (has_undecided)
		observe_guesses(recorder, record);
}

static inline void add_hit(struct recorder *recorder, const struct captured_site *captured,
			   const struct record *record, const struct record_thread *state,
			   struct recorded_hit hit)
{
	bool has_cpu_times = recorder->writer.contents.has_cpu_times;
	struct recorded_thread thread = { .pid = record->pid,
					  .tid = record->tid,
					  .uid = state->uid,
					  .start = state->start,
					  .stack_pointer = state->stack_pointer,
					  .runnable_ns = has_cpu_times ? state->runnable_ns : 0,
					  .sleeping_ns = has_cpu_times ? state->sleeping_ns : 0 };

	memcpy(thread.comm, record->comm, sizeof thread.comm);
	hit.site = captured->index;
	hit.cpu = state->cpu;
	hit.address = state->address;
	hit.time_ns = record->time_ns;
	hit.thread = &thread;
	hit.flags |= gap_flag(recorder);
	writer_add(&recorder->writer, captured->site, &hit);
}

// The record's own numbers need no copy.
static inline void take_numbers(struct recorder *recorder, const struct captured_site *captured,
				const struct record *record)
{
	const uint64_t *numbers = (const void *)(record + 1);

	add_hit(recorder, captured, record, (const void *)(numbers + captured->field_count),
		(struct recorded_hit){ .unknown_numbers = record->unknown_numbers,
				       .numbers = numbers });
}

static __attribute__((noinline)) void take_values(struct recorder *recorder,
						  const struct captured_site *captured,
						  const struct record *record,
						  const struct hit *decoded)
{
	struct captured_values *values = &recorder->values;

	captured_values_take(values, captured, record, decoded);
	take_guesses(recorder, captured, record);
	if (decoded && decoded->stack)
		values->texts[recorded_site_find(captured->site, VALUE_STACK)] =
			text_of_stack(recorder, decoded->stack);
	for (size_t i = 0; values->is_filtered && i < captured->site->values.count; i++)
		values->texts[i].flags = TEXT_UNKNOWN;
	if (recorder->writer.contents.has_sleeps)
		values->texts[recorded_site_find(captured->site, VALUE_SLEEPS)] =
			text_of_sleeps(recorder, record->tid);
	add_hit(recorder, captured, record, values->thread,
		(struct recorded_hit){ .flags = values->is_filtered ? HIT_IS_FILTERED : 0,
				       .unknown_numbers = values->unknown_numbers,
				       .numbers = values->numbers,
				       .texts = values->texts });
}

bool recorder_take_record(struct recorder *recorder, const struct record *record, size_t size)
{
	const struct captured_site *captured;

	advance_in_ring(recorder, RING_HEADER_SIZE + RECORD_ALIGN(size));
	if (record->schema >= recorder->sites.count || recorder->writer.error)
		return false;
	captured = &recorder->sites.items[record->schema];
	if (captured->site && captured->schema->has_only_numbers)
		take_numbers(recorder, captured, record);
	else if (captured->is_plain)
		take_values(recorder, captured, record, NULL);
	else
		return false;
	return true;
}

void recorder_take_hit(struct recorder *recorder, const struct hit *hit)
{
	add_new_sites(recorder);
	if (recorder->writer.error)
		recorder->writer.unwritten++;
	else
		take_values(recorder, &recorder->sites.items[hit->schema->id], hit->record, hit);
}

static void take_bare_hits(void *context, struct bare_hit *hits, size_t count)
{
	struct recorder *recorder = context;

	advance_in_ring(recorder, count * BARE_HIT_ROOM_MIN);
	add_new_sites(recorder);
	if (recorder->writer.error) {
		recorder->writer.unwritten += count;
		return;
	}
	for (size_t i = 0; i < count; i++)
		hits[i].site = recorder->sites.items[hits[i].site].index;
	writer_add_bare(&recorder->writer, hits, count, gap_flag(recorder));
}

void recorder_attach(struct recorder *recorder, const struct plan *plan, struct backend *backend,
		     const struct gaps *gaps)
{
	recorder->plan = plan;
	recorder->backend = backend;
	backend->take_bare_hits = take_bare_hits;
	backend->recorder = recorder;
	recorder->run_gaps = gaps;
	recorder->guesses = (struct guesses){ .questions = plan->questions,
					      .may_stay_undecided = true,
					      .guess_types = backend->control->guess_types };
	timestamps_init(&recorder->timestamps, TIME_MONOTONIC);
	recorder->writer.now_ns = recorder->writer.contents.start_ns = read_clock(recorder);
}

void recorder_take_trigger(void *context, const struct hit *span, size_t record_size)
{
	struct recorder *recorder = context;
	char duration[TEXT_NUMBER_MAX];

	(void)record_size;
	if (recorder->trigger)
		return;
	*text_duration(duration, span->value) = '\0';
	recorder->trigger = xasprintf("%s took %s in process %" PRIu32, span->schema->span,
				      duration, span->record->pid);
	writer_hold(&recorder->writer);
}

static void update_contents(struct recorder *recorder)
{
	uint64_t gap_count = recorder->run_gaps->known_count;

	add_new_sites(recorder);
	// A killed run must show that it had gaps, but each of many is not worth new contents.
	if (gap_count > 2 * recorder->told_gap_count) {
		recorder->told_gap_count = gap_count;
		recorder->writer.has_new_contents = true;
	}
	recorder->gaps.known_count = gap_count;
	recorder->gaps.total_ns = (uint64_t)recorder->run_gaps->total_ns;
}

static void save(struct recorder *recorder, uint64_t now_ns)
{
	free(recorder->reason);
	recorder->reason = recorder->trigger ?: xstrdup("SIGUSR1");
	recorder->trigger = NULL;
	recorder->saved_ns = now_ns;
	writer_save(&recorder->writer, now_ns);
}

static void announce_save(struct recorder *recorder)
{
	const struct writer *writer = &recorder->writer;

	if (!recorder->reason || writer->due_count || writer->error)
		return;
	diag_note("%s: saved %" PRIu64 " hits to %s", recorder->reason,
		  writer->written - recorder->saved_hits, writer->options.path);
	recorder->saved_hits = writer->written;
	free(recorder->reason);
	recorder->reason = NULL;
}

// A signal counts only after the next drain, so that every hit before it is saved.
uint64_t recorder_advance(struct recorder *recorder)
{
	uint64_t now_ns = read_clock(recorder), trigger_ns = recorder->saved_ns + SAVE_PERIOD_NS,
		 due_ns;
	eventfd_t count;

	// The unwinder may free its stacks between drains.
	recorder->last_stack = NULL;
	update_contents(recorder);
	count_losses(recorder);
	if (now_ns >= recorder->guesses_due_ns)
		decide_guesses(recorder);
	if (recorder->is_signalled || (recorder->trigger && now_ns >= trigger_ns))
		save(recorder, now_ns);
	recorder->is_signalled =
		recorder->signal_fd >= 0 && !eventfd_read(recorder->signal_fd, &count);
	due_ns = writer_advance(&recorder->writer, now_ns);
	announce_save(recorder);
	due_ns = MIN(due_ns, MIN(recorder->guesses_due_ns, recorder->trigger ? trigger_ns : NEVER));
	if (recorder->is_signalled)
		return 0;
	return due_ns == NEVER ? NEVER : due_ns + recorder->timestamps.namespace_ns;
}

int recorder_finish(struct recorder *recorder)
{
	struct writer *writer = &recorder->writer;
	uint64_t now_ns = read_clock(recorder);

	update_contents(recorder);
	count_losses(recorder);
	writer->gaps = recorder->run_gaps;
	if (recorder->trigger)
		save(recorder, now_ns);
	if (writer_finish(writer, now_ns))
		return writer->error;
	announce_save(recorder);
	diag_note("recorded %" PRIu64 " hits in %" PRIu64 " bytes to %s", writer->written,
		  writer->file_size, writer->options.path);
	return 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder || !recorder->request) {
		free(recorder);
		return;
	}
	writer_free(&recorder->writer);
	timestamps_free(&recorder->timestamps);
	vec_free(&recorder->sites);
	vec_free(&recorder->guesses.samples);
	sink_close(&recorder->stack);
	vec_free(&recorder->sleeps);
	sink_close(&recorder->sleeps_message);
	free(recorder->trigger);
	free(recorder->reason);
	free(recorder);
}
