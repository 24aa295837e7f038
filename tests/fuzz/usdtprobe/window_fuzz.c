// Whatever a traced process puts in its window, the outputs take what is read from there.
//
// An input is a slot's records. Its last bytes are also the slot's first rows and its counters.
#include "backend/native.h"
#include "cli/collect.h"
#include "common/stop.h"
#include "questions.h"
#include "source/source.h"
#include "stub/state.h"
#include "target/gaps.h"

#include <sys/mman.h>

static struct plan plan;
static struct backend *uprobes;

static int keep_arguments(struct site *site, const struct question *question)
{
	(void)site;
	(void)question;
	return 0;
}

static void add_site(const char *name)
{
	static const struct source made_up = { .is_in_process = true, .describe = keep_arguments };
	struct site site = { .source = &made_up, .provider = "p", .name = name, .pointer_size = 8 };
	struct operand operand = {
		.kind = OPERAND_VALUE, .size = 8, .base.size = 8, .index.number = REGISTER_NONE
	};

	site_add_argument(&site, "n", &type_s64, operand);
	site_add_argument(&site, NULL, &type_undeclared, operand);
	if (plan_add(&plan, &site) < 0)
		abort();
}

static void set_up(void)
{
	static struct native *native;
	struct sizing sizing;

	ASK("begin");
	ASK("hist", "--of", "n", "--by", "str(arg1)", "begin");
	ASK("count", "--sum", "n,-n", "--by", "arg1", "begin");
	ASK("latency", "--by", "n,end.n", "begin..end");
	ASK("flow", "begin..end");
	ASK("--during", "begin..end", "--print", "outer.n,n", "end");
	ASK("count", "--by", "sockaddr(n)", "end");
	vec_each(question, &request.questions) {
		question->keys_max = question->string_max = 64;
		question->name = "question";
	}
	request.output.path = "/dev/null";
	diag_set_printer(NULL);
	plan_init(&plan, &request.questions);
	add_site("begin");
	add_site("end");
	sizing_for(&sizing, &request.questions, false);
	uprobes = native_backend(native = native_new(&plan, &sizing));
	memcpy(uprobes->control->steps, plan.steps.items, plan.steps.count * sizeof(struct step));
	stop_request();
}

static void fill(const struct stubs *stubs, const struct window *window, const uint8_t *data,
		 size_t size)
{
	const struct window_layout *layout = &stubs->layout;
	size_t start = (size_t)layout->first_own_chunk * CHUNK_SIZE;
	size_t tail = MIN(size, 2 * sizeof(struct front_row));

	size = MIN(size, CHUNK_SIZE);
	memcpy(window_at(window, layout->chunks + start), data, size);
	window->memory->slots[0].published = start + size;
	window->memory->pool.next[layout->first_own_chunk] = layout->first_own_chunk - size % 2;
	memcpy(window_at(window, layout->rows), data + size - tail, tail);
	memcpy(window_at(window, layout->counters), data + size - tail, tail);
	*(uint8_t *)window_at(window, layout->touched_groups) = true;
}

static void report_all(struct backend *backend)
{
	static struct gaps gaps;
	struct decoder decoder = { .schemas = plan.schemas };
	struct report report = { .questions = &request.questions,
				 .options = &request.output,
				 .decoder = &decoder,
				 .gaps = &gaps };
	struct collector collector = {
		.request = &request, .backend = backend, .report = &report, .decoder = &decoder
	};
	struct totals totals[QUESTIONS_MAX];

	if (report_open(&report))
		abort();
	collect_until_stopped(&collector);
	collect_the_rest(&collector, totals);
	report_close(&report, totals);
	collector_free(&collector);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("window", 0);
	uint8_t private_page[STUB_PAGE];
	struct window *window;
	struct stubs *stubs;

	if (!uprobes)
		set_up();
	request.output.format = size / 16 % 2 ? FORMAT_JSON : FORMAT_TEXT;
	memset(uprobes->control->guess_types, GUESS_UNDECIDED, 64);
	stubs = stubs_new(uprobes, &plan, false);
	if (ftruncate(fd, (off_t)stubs_window_size(stubs)) ||
	    stubs_add(stubs, &window, fd, &(struct stub_process){ .pid = INT32_MAX }, private_page))
		abort();
	stubs_sync(stubs, window, 0, plan.steps.count, 0, &EVERY_CALL);
	fill(stubs, window, data, size);
	report_all(stubs_backend(stubs));
	stubs_free(stubs);
	return 0;
}
