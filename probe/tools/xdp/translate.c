// The filter replaces a helper call, so it follows a helper's calling convention: r1 points to the
// xdp_stage, r0 to r5 are free to use, and the xdp_filter_result is left in r0. It does what
// libpcap's interpreter does, step for step.
#include "tools/xdp/translate.h"

#include "bpf/tools/xdp/layout.h"

#include <linux/filter.h>

enum { A = BPF_REG_0, STAGE, X, SCRATCH, OFFSET };
// Only protochain loops, once for each extension header. Without CAP_PERFMON the verifier cannot
// see that a loop ends, so its body is repeated this many times.
enum { ITERATIONS_MAX = 16 };

#define AT(field) ((int)offsetof(struct xdp_stage, field))

typedef VEC(size_t) jump_list;

struct translation {
	insn_list *program;
	const struct filter *filter;
	size_t resume;	    // the instruction after the call
	jump_list *waiting; // for each step, the jumps to its next translation
	bool too_long;
};

static void emit(struct translation *t, int code, int destination, int source, int offset,
		 uint32_t immediate)
{
	vec_push(t->program, (struct bpf_insn){ .code = code,
						.dst_reg = destination,
						.src_reg = source,
						.off = (int16_t)offset,
						.imm = (int32_t)immediate });
}

static void with_constant(struct translation *t, int operation, int destination, uint32_t value)
{
	emit(t, BPF_ALU | operation | BPF_K, destination, 0, 0, value);
}

static void with_register(struct translation *t, int operation, int destination, int source)
{
	emit(t, BPF_ALU | operation | BPF_X, destination, source, 0, 0);
}

static void load_field(struct translation *t, int destination, int offset)
{
	emit(t, BPF_LDX | BPF_MEM | BPF_W, destination, STAGE, offset, 0);
}

static void set_jump_target(struct translation *t, size_t from, size_t to)
{
	ptrdiff_t distance = (ptrdiff_t)(to - from - 1);

	t->program->items[from].off = (int16_t)distance;
	t->too_long |= distance != (int16_t)distance;
}

static void finish(struct translation *t, enum xdp_filter_result result)
{
	with_constant(t, BPF_MOV, A, result);
	emit(t, BPF_JMP | BPF_JA, 0, 0, 0, 0);
	set_jump_target(t, t->program->count - 1, t->resume);
}

static void require(struct translation *t, int comparison, int left, int right, uint32_t constant,
		    enum xdp_filter_result otherwise)
{
	emit(t, BPF_JMP | comparison, left, right, 2, constant);
	finish(t, otherwise);
}

static void jump_to_step(struct translation *t, int code, int source, uint32_t constant,
			 size_t step)
{
	vec_push(&t->waiting[step], t->program->count);
	emit(t, code, A, source, 0, constant);
}

// Emits code that leaves STAGE + k, plus X if `indexed`, in SCRATCH. If fewer than `size` bytes of
// the packet were copied at that offset, the code ends the filter instead.
static void locate(struct translation *t, bool indexed, uint32_t k, unsigned size)
{
	// Without CAP_PERFMON the verifier wants the same bounds for an offset on every path, so
	// the offset starts from a zero that it knows nothing about.
	load_field(t, OFFSET, AT(zero));
	if (indexed)
		with_register(t, BPF_XOR, OFFSET, X);
	with_constant(t, BPF_MOV, SCRATCH, k);
	emit(t, BPF_ALU64 | BPF_ADD | BPF_X, OFFSET, SCRATCH, 0, 0);
	load_field(t, SCRATCH, AT(size));
	emit(t, BPF_ALU64 | BPF_SUB | BPF_K, SCRATCH, 0, 0, size);
	require(t, BPF_JSLE | BPF_X, OFFSET, SCRATCH, 0, XDP_FILTER_OUT_OF_BYTES);
	with_constant(t, BPF_AND, OFFSET, XDP_STAGE_MAX);
	emit(t, BPF_ALU64 | BPF_MOV | BPF_X, SCRATCH, STAGE, 0, 0);
	emit(t, BPF_ALU64 | BPF_ADD | BPF_X, SCRATCH, OFFSET, 0, 0);
}

static void load_from_packet(struct translation *t, const struct filter_step *step, int destination)
{
	int load = BPF_LDX | BPF_MEM | BPF_SIZE(step->code);
	bool indexed = BPF_MODE(step->code) == BPF_IND;
	unsigned size = filter_load_size(step);

	if (indexed || step->k > (uint32_t)(INT16_MAX - AT(bytes))) {
		locate(t, indexed, step->k, size);
		emit(t, load, destination, SCRATCH, AT(bytes), 0);
	} else {
		load_field(t, SCRATCH, AT(size));
		require(t, BPF_JGE | BPF_K, SCRATCH, 0, step->k + size, XDP_FILTER_OUT_OF_BYTES);
		emit(t, load, destination, STAGE, AT(bytes) + (int)step->k, 0);
	}
	if (size > 1)
		emit(t, BPF_ALU | BPF_END | BPF_TO_BE, destination, 0, 0, 8 * size);
	if (BPF_MODE(step->code) == BPF_MSH) {
		with_constant(t, BPF_AND, destination, 0xf);
		with_constant(t, BPF_LSH, destination, 2);
	}
}

static void translate_load(struct translation *t, const struct filter_step *step, int destination)
{
	if (filter_load_size(step))
		load_from_packet(t, step, destination);
	else if (BPF_MODE(step->code) == BPF_LEN)
		load_field(t, destination, AT(record.length));
	else if (BPF_MODE(step->code) == BPF_MEM)
		load_field(t, destination, AT(memory) + 4 * (int)step->k);
	else
		with_constant(t, BPF_MOV, destination, step->k);
}

static void translate_arithmetic(struct translation *t, const struct filter_step *step)
{
	int operation = BPF_OP(step->code);

	if (BPF_SRC(step->code) == BPF_K) {
		with_constant(t, operation, A, operation == BPF_NEG ? 0 : step->k);
		return;
	}
	if (operation == BPF_DIV || operation == BPF_MOD)
		require(t, BPF_JNE | BPF_K, X, 0, 0, XDP_FILTER_REJECT);
	if (operation == BPF_LSH || operation == BPF_RSH) { // a long shift gives 0
		emit(t, BPF_JMP | BPF_JLT | BPF_K, X, 0, 1, 32);
		with_constant(t, BPF_MOV, A, 0);
	}
	with_register(t, operation, A, X);
}

static void go_to_step(struct translation *t, size_t step)
{
	jump_to_step(t, BPF_JMP | BPF_JA, 0, 0, step);
}

static void translate_jump(struct translation *t, const struct filter_step *step, size_t next)
{
	static const uint8_t opposite[] = {
		[BPF_JEQ] = BPF_JNE, [BPF_JGT] = BPF_JLE, [BPF_JGE] = BPF_JLT, [BPF_JSET] = 0
	};
	int comparison = BPF_OP(step->code), code = BPF_JMP32 | BPF_SRC(step->code);
	int source = BPF_SRC(step->code) == BPF_X ? X : 0;
	uint32_t constant = source ? 0 : step->k;

	if (comparison == BPF_JA) {
		go_to_step(t, next + (int32_t)step->k);
	} else if (!step->if_true && opposite[comparison]) {
		jump_to_step(t, code | opposite[comparison], source, constant,
			     next + step->if_false);
	} else {
		jump_to_step(t, code | comparison, source, constant, next + step->if_true);
		if (step->if_false)
			go_to_step(t, next + step->if_false);
	}
}

static void translate_step(struct translation *t, const struct filter_step *step, size_t next)
{
	int class = BPF_CLASS(step->code);

	switch (class) {
	case BPF_LD:
	case BPF_LDX:
		translate_load(t, step, class == BPF_LD ? A : X);
		break;
	case BPF_ST:
	case BPF_STX:
		emit(t, BPF_STX | BPF_MEM | BPF_W, STAGE, class == BPF_ST ? A : X,
		     AT(memory) + 4 * (int)step->k, 0);
		break;
	case BPF_ALU:
		translate_arithmetic(t, step);
		break;
	case BPF_JMP:
		translate_jump(t, step, next);
		break;
	case BPF_RET: // libpcap returns only constants
		finish(t, step->k ? XDP_FILTER_ACCEPT : XDP_FILTER_REJECT);
		break;
	default:
		if (BPF_MISCOP(step->code) == BPF_TAX)
			with_register(t, BPF_MOV, X, A);
		else
			with_register(t, BPF_MOV, A, X);
	}
}

static void resolve_jumps_to(struct translation *t, size_t step)
{
	vec_each(from, &t->waiting[step])
		set_jump_target(t, *from, t->program->count);
	vec_free(&t->waiting[step]);
}

static void translate_steps(struct translation *t, size_t first, size_t last)
{
	for (size_t i = first; i <= last; i++) {
		resolve_jumps_to(t, i);
		translate_step(t, &t->filter->steps[i], i + 1);
	}
}

// The last step that jumps back to `first`, or `first` itself.
static size_t loop_end(const struct filter *filter, size_t first)
{
	size_t last = filter->count - 1;

	while (last > first && (filter->steps[last].code != (BPF_JMP | BPF_JA) ||
				last + 1 + (int32_t)filter->steps[last].k != first))
		last--;
	return last;
}

static bool append_filter(insn_list *program, size_t call, const struct filter *filter)
{
	struct translation t = { .program = program,
				 .filter = filter,
				 .resume = call + 1,
				 .waiting = xcalloc(filter->count + 1, sizeof *t.waiting) };

	program->items[call] = (struct bpf_insn){ .code = BPF_JMP | BPF_JA };
	set_jump_target(&t, call, program->count);
	with_constant(&t, BPF_MOV, A, 0);
	with_constant(&t, BPF_MOV, X, 0);
	for (size_t first = 0, last; first < filter->count; first = last + 1) {
		last = loop_end(filter, first);
		translate_steps(&t, first, last);
		if (last == first)
			continue;
		for (int iteration = 0; iteration < ITERATIONS_MAX; iteration++)
			translate_steps(&t, first, last);
		resolve_jumps_to(&t, first);
		finish(&t, XDP_FILTER_OUT_OF_ITERATIONS);
	}
	if (!filter->count)
		finish(&t, XDP_FILTER_ACCEPT);
	free(t.waiting);
	return !t.too_long;
}

int translate_into(insn_list *program, const struct filter *filter)
{
	for (size_t i = 0, count = program->count; i < count; i++)
		if (program->items[i].code == (BPF_JMP | BPF_CALL) &&
		    program->items[i].imm == XDP_FILTER_CALL && !append_filter(program, i, filter))
			return diag_error(
				E2BIG, "the filter is too long; shorten it with net or portrange");
	return 0;
}
