#include "recording/sleeps.h"

enum { SLEEPS_SLEEP = 1 };
enum {
	SLEEP_COUNT = 1,
	SLEEP_TIME,
	SLEEP_STACK,
	SLEEP_WAKER_KIND,
	SLEEP_WAKER_PID,
	SLEEP_WAKER_TID,
	SLEEP_WAKER_NAME,
	SLEEP_WAKER_THREAD_NAME,
};
enum { MESSAGE_MAX = 4 << 20 };

static void encode_name(struct sink *message, unsigned field, const char name[COMM_SIZE])
{
	if (*name)
		wire_add_bytes(message, field, name, strnlen(name, COMM_SIZE - 1));
}

static void encode_sleep(struct sink *sleeps, const struct sleep *sleep)
{
	struct sink message, stack;

	sink_open_memory(&message);
	wire_add_number(&message, SLEEP_COUNT, sleep->count);
	wire_add_number(&message, SLEEP_TIME, sleep->sum_ns);
	if (sleep->stack) {
		sink_open_memory(&stack);
		stack_encode(&stack, sleep->stack);
		wire_add_message(&message, SLEEP_STACK, &stack);
	}
	wire_add_number(&message, SLEEP_WAKER_KIND, sleep->waker.kind);
	wire_add_number(&message, SLEEP_WAKER_PID, sleep->waker.pid);
	wire_add_number(&message, SLEEP_WAKER_TID, sleep->waker.tid);
	encode_name(&message, SLEEP_WAKER_NAME, sleep->waker.name);
	encode_name(&message, SLEEP_WAKER_THREAD_NAME, sleep->waker.thread_name);
	wire_add_message(sleeps, SLEEPS_SLEEP, &message);
}

void sleeps_encode(struct sink *message, sleep_list *sleeps)
{
	if (sleeps->count > 1)
		qsort(sleeps->items, sleeps->count, sizeof *sleeps->items, sleeps_longest_first);
	for (size_t i = 0; i < MIN(sleeps->count, HIT_SLEEPS_MAX) &&
			   message->cursor - message->start < MESSAGE_MAX;
	     i++)
		encode_sleep(message, &sleeps->items[i]);
}

static void decode_name(char name[COMM_SIZE], struct wire bytes)
{
	memcpy(name, bytes.at, MIN(wire_size(&bytes), COMM_SIZE - 1));
}

static struct sleep decode_sleep(struct recorded_stacks *stacks, struct wire message,
				 bool drops_lines)
{
	struct sleep sleep = { 0 };
	struct waker *waker = &sleep.waker;
	struct wire stack = { 0 };
	struct wire_field field;

	while (wire_next_field(&message, &field)) {
		// clang-format off
		switch (field.id) {
		case SLEEP_COUNT:		sleep.count = field.number; break;
		case SLEEP_TIME:		sleep.sum_ns = field.number; break;
		case SLEEP_STACK:		stack = field.bytes; break;
		case SLEEP_WAKER_KIND:		waker->kind = field.number < WAKER_KINDS ? field.number : WAKER_UNKNOWN; break;
		case SLEEP_WAKER_PID:		waker->pid = field.number; break;
		case SLEEP_WAKER_TID:		waker->tid = field.number; break;
		case SLEEP_WAKER_NAME:		decode_name(waker->name, field.bytes); break;
		case SLEEP_WAKER_THREAD_NAME:	decode_name(waker->thread_name, field.bytes); break;
		default:			break;
		}
		// clang-format on
	}
	sleep.stack = stack.at ? stack_decode(stacks, stack, drops_lines) : NULL;
	return sleep;
}

bool sleeps_decode_next(struct sleep *sleep, struct recorded_stacks *stacks, struct wire *message,
			bool drops_lines)
{
	struct wire_field field;

	while (wire_next_field(message, &field))
		if (field.id == SLEEPS_SLEEP) {
			*sleep = decode_sleep(stacks, field.bytes, drops_lines);
			return true;
		}
	return false;
}
