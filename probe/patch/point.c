#include "patch/point.h"

#include "code/disassembler.h"

#include <string.h>

enum { ESCAPE = 0x0f, LONG_CONDITIONAL = 0x80, SHORT_JUMP = 0xeb };

static const char *const UNMOVABLE = "its instruction cannot run elsewhere";

static bool can_be(const struct patch_point *point, size_t index, uint8_t value)
{
	return memchr(point->distance[index].values, value, point->distance[index].count);
}

static void allow(struct patch_point *point, size_t index, uint8_t value)
{
	if (index < DISTANCE_BYTES && !can_be(point, index, value))
		point->distance[index].values[point->distance[index].count++] = value;
}

static bool is_neighbour(const struct markers *neighbours, uint64_t address)
{
	return neighbours && markers_find(neighbours, address);
}

// The kernel turns a wide marker's long nop into a step over the red zone and a call, in steps.
static void allow_optimised(struct patch_point *point, const uint8_t *next)
{
	static const uint8_t nop10[] = { 0x66, 0x2e, 0x0f, 0x1f, 0x84 },
			     step[] = { 0x48, 0x8d, 0x64, 0x24 };
	static const uint8_t nop5[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };

	if (!memcmp(next, nop5, sizeof nop5))
		point->obstacle = "the kernel may rewrite the five-byte nop behind it";
	for (size_t i = 0; i < sizeof step && !memcmp(next, nop10, sizeof nop10); i++)
		allow(point, i, step[i]);
}

// A breakpoint may come to any instruction that starts among the four bytes, except to the padding
// behind a jump or a return.
static void describe_distance(struct patch_point *point, const uint8_t *code, size_t size,
			      struct instruction instruction, const struct markers *neighbours)
{
	bool is_dead = false;

	for (size_t i = 0; i < DISTANCE_BYTES; i++)
		allow(point, i, code[1 + i]);
	if (instruction.size == 1 && instruction.is_padding)
		allow_optimised(point, code + 1);
	for (size_t at = instruction.size; at < JUMP_SIZE; at += instruction.size) {
		is_dead |=
			instruction.flow >= FLOW_JUMP && instruction.condition.kind == WHEN_ALWAYS;
		if (!instruction_set_x86_64.decode(&instruction, code + at, size - at, 0))
			instruction = (struct instruction){ .size = 1 };
		is_dead &= instruction.is_padding && instruction.size > 1;
		if (!is_dead)
			allow(point, at - 1, INT3);
		if (is_neighbour(neighbours, point->address + at))
			allow(point, at - 1, JUMP_OPCODE);
	}
}

// The distance is the last part of an instruction, but for any immediate.
static void find_relative_operand(struct patch_point *point)
{
	const cs_insn *decoded = disassemble(point->code, point->size, 0);
	const cs_x86 *x86 = decoded ? &decoded->detail->x86 : NULL;

	if (!x86) {
		point->obstacle = UNMOVABLE;
		return;
	}
	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++) {
		int32_t distance = (int32_t)operand->mem.disp;

		if (operand->type != X86_OP_MEM ||
		    (operand->mem.base != X86_REG_RIP && operand->mem.base != X86_REG_EIP))
			continue;
		point->relative_at = x86->encoding.modrm_offset + 1;
		if (operand->mem.base == X86_REG_EIP ||
		    point->relative_at + sizeof distance > point->size ||
		    memcmp(point->code + point->relative_at, &distance, sizeof distance) != 0)
			point->obstacle = UNMOVABLE;
	}
}

static void describe_jump(struct patch_point *point, const struct instruction *jump)
{
	point->target = jump->target;
	if (*point->code == JUMP_OPCODE) {
		point->kind = POINT_LONG_JUMP;
		// A marker's excerpt of the code, which undoes the patch, ends with its page.
		if (fingerprint_size(point->address) < JUMP_SIZE)
			point->obstacle = UNMOVABLE;
	} else if (*point->code == SHORT_JUMP) {
		point->kind = POINT_SHORT_JUMP;
	} else if (jump->condition.kind == WHEN_BITS &&
		   point->size == 2 + 4 * (*point->code == ESCAPE)) {
		point->kind = POINT_CONDITIONAL;
		point->condition = point->code[*point->code == ESCAPE] & 0xf;
	} else {
		point->obstacle = UNMOVABLE;
	}
}

// A call that ran in a thunk would leave a return address that no unwinder knows.
void point_describe(struct patch_point *point, const uint8_t *code, size_t size,
		    const struct markers *neighbours)
{
	struct instruction instruction;

	if (size < DISPLACED_MAX ||
	    !instruction_set_x86_64.decode(&instruction, code, size, point->address) ||
	    !instruction.can_be_armed || instruction.size > DISPLACED_MAX ||
	    instruction.flow == FLOW_CALL || instruction.flow == FLOW_STOP) {
		point->obstacle = UNMOVABLE;
		return;
	}
	memcpy(point->code, code, DISPLACED_MAX);
	point->size = instruction.size;
	describe_distance(point, code, size, instruction, neighbours);
	if (instruction.flow == FLOW_JUMP && !instruction.is_indirect)
		describe_jump(point, &instruction);
	else
		find_relative_operand(point);
}

void point_distances(const struct patch_point *point, distance_list *distances)
{
	size_t count = 1;

	distances->count = 0;
	for (size_t i = 0; i < DISTANCE_BYTES; i++)
		count *= point->distance[i].count;
	for (size_t choice = 0; choice < count; choice++) {
		uint32_t distance = 0;

		for (size_t i = 0, rest = choice; i < DISTANCE_BYTES;
		     rest /= point->distance[i++].count)
			distance |=
				(uint32_t)point->distance[i].values[rest % point->distance[i].count]
				<< 8 * i;
		vec_push(distances, (int32_t)distance);
	}
}

bool point_matches(const struct patch_point *point, const uint8_t code[DISPLACED_MAX])
{
	if (point->kind == POINT_LONG_JUMP)
		return !memcmp(code + 1, point->code + 1, DISTANCE_BYTES - 1);
	for (size_t i = 0; i < DISTANCE_BYTES; i++)
		if (!can_be(point, i, code[1 + i]))
			return false;
	return !memcmp(code + 1, point->code + 1, point->size - 1);
}

static bool write_distance(uint8_t *code, int64_t distance)
{
	memcpy(code, &(int32_t){ (int32_t)distance }, sizeof(int32_t));
	return distance == (int32_t)distance;
}

bool jump_write(uint8_t code[JUMP_SIZE], uint64_t from, uint64_t to)
{
	*code = JUMP_OPCODE;
	return write_distance(code + 1, (int64_t)(to - from - JUMP_SIZE));
}

// Writes the point's instruction so that it does the same at `address`, and then a jump back.
static bool displace(const struct patch_point *point, uint64_t bias, uint64_t address,
		     uint8_t *code)
{
	uint64_t site = bias + point->address;
	size_t size = point->size;
	bool reaches = true;
	int32_t distance;

	if (point->kind == POINT_SHORT_JUMP || point->kind == POINT_LONG_JUMP)
		return jump_write(code, address, bias + point->target);
	if (point->kind == POINT_CONDITIONAL) {
		size = 1 + JUMP_SIZE;
		reaches = jump_write(code + 1, address + 1, bias + point->target);
		code[0] = ESCAPE;
		code[1] = LONG_CONDITIONAL | point->condition;
	} else {
		memcpy(code, point->code, size);
	}
	if (point->relative_at) {
		memcpy(&distance, code + point->relative_at, sizeof distance);
		reaches = write_distance(code + point->relative_at,
					 distance + (int64_t)(site - address));
	}
	return reaches && jump_write(code + size, address + size, site + point->size);
}

bool point_write_thunk(const struct patch_point *point, uint64_t bias, uint64_t address,
		       struct thunk *thunk)
{
	enum { CALL_END = 11 };
	// clang-format off
	static const uint8_t call[sizeof thunk->call] = {
		0x48, 0x8d, 0x64, 0x24, 0x80,					// lea -128(%rsp), %rsp
		0xff, 0x15, offsetof(struct thunk, entry) - CALL_END, 0, 0, 0,	// call *entry(%rip)
		JUMP_OPCODE, offsetof(struct thunk, rest) - sizeof thunk->call,	// jmp rest
	};
	static const uint8_t step_back[] = { 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0 }; // lea 128(%rsp), %rsp
	// clang-format on

	_Static_assert(sizeof step_back + DISPLACED_MAX + JUMP_SIZE <= sizeof thunk->rest,
		       "it fits");
	memcpy(thunk->call, call, sizeof call);
	memset(thunk->rest, INT3, sizeof thunk->rest);
	memcpy(thunk->rest, step_back, sizeof step_back);
	thunk->site = bias + point->address;
	return displace(point, bias, address + offsetof(struct thunk, rest) + sizeof step_back,
			thunk->rest + sizeof step_back);
}

void points_free_all(patch_point_list *points)
{
	vec_each(point, points)
		free(point->name);
	vec_free(points);
}
