#include "patch/point.h"

#include "code/disassembler.h"

#include <string.h>

enum { SHORT_JUMP = 0xeb };

static const char *const UNMOVABLE = "its instruction cannot run elsewhere";

static bool can_be(const struct patch_point *point, size_t index, uint8_t value)
{
	return memchr(point->following[index].values, value, point->following[index].count);
}

static void allow(struct patch_point *point, size_t index, uint8_t value)
{
	if (index < LENGTH(point->following) && !can_be(point, index, value))
		point->following[index].values[point->following[index].count++] = value;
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

// A breakpoint may come to any instruction that starts within the jump, except to the padding
// behind a jump or a return.
static void describe_following(struct patch_point *point, const uint8_t *code, size_t size,
			       struct instruction instruction, const struct markers *neighbours)
{
	bool is_dead = false;

	for (size_t i = 0; i < LENGTH(point->following); i++)
		allow(point, i, code[1 + i]);
	if (instruction.size == 1 && instruction.is_padding)
		allow_optimised(point, code + 1);
	for (size_t at = instruction.size; at <= LENGTH(point->following); at += instruction.size) {
		is_dead |=
			instruction.flow >= FLOW_JUMP && instruction.condition.kind == WHEN_ALWAYS;
		if (!instruction_set_x86_64.decode(&instruction, code + at, size - at, 0))
			instruction = (struct instruction){ .size = 1 };
		is_dead &= instruction.is_padding && instruction.size > 1;
		if (!is_dead)
			allow(point, at - 1, INT3);
		if (!is_neighbour(neighbours, point->address + at))
			continue;
		allow(point, at - 1, JUMP_OPCODE);
		if (is_rex_prefix(code[at]))
			allow(point, at, JUMP_OPCODE);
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

// A marker's excerpt of the code, which undoes the patch, ends with its page.
static bool can_be_restored(const struct patch_point *point, size_t index)
{
	return index < fingerprint_size(point->address);
}

static void describe_jump(struct patch_point *point, const struct instruction *jump)
{
	point->target = jump->target;
	if (*point->code == JUMP_OPCODE || *point->code == CALL_OPCODE) {
		point->kind = jump->flow == FLOW_CALL ? POINT_CALL : POINT_LONG_JUMP;
		if (!can_be_restored(point, DISTANCE_BYTES))
			point->obstacle = UNMOVABLE;
	} else if (*point->code == SHORT_JUMP) {
		point->kind = POINT_SHORT_JUMP;
	} else if (jump->condition.kind == WHEN_BITS &&
		   point->size == 2 + 4 * (*point->code == ESCAPE_OPCODE)) {
		point->kind = POINT_CONDITIONAL;
		point->condition = point->code[*point->code == ESCAPE_OPCODE] & 0xf;
	} else {
		point->obstacle = UNMOVABLE;
	}
}

// An indirect call that ran in a thunk would leave a return address that no unwinder knows.
void point_describe(struct patch_point *point, const uint8_t *code, size_t size,
		    const struct markers *neighbours)
{
	struct instruction instruction;

	if (size < DISPLACED_MAX ||
	    !instruction_set_x86_64.decode(&instruction, code, size, point->address) ||
	    !instruction.can_be_armed || instruction.size > DISPLACED_MAX ||
	    (instruction.flow == FLOW_CALL && *code != CALL_OPCODE) ||
	    instruction.flow == FLOW_STOP) {
		point->obstacle = UNMOVABLE;
		return;
	}
	memcpy(point->code, code, DISPLACED_MAX);
	point->size = instruction.size;
	point->has_prefix = is_rex_prefix(*code) && can_be_restored(point, 1);
	describe_following(point, code, size, instruction, neighbours);
	if (instruction.flow == FLOW_CALL ||
	    (instruction.flow == FLOW_JUMP && !instruction.is_indirect))
		describe_jump(point, &instruction);
	else
		find_relative_operand(point);
}

// A long jump or a call tries the addresses below it first, where no heap grows.
bool point_detour(const struct patch_point *point, unsigned number, struct detour *detour)
{
	if (point->kind != POINT_LONG_JUMP && point->kind != POINT_CALL) {
		*detour = (struct detour){ number, JUMP_OPCODE };
		return number <= point->has_prefix;
	}
	*detour = (struct detour){ DISTANCE_BYTES, point->code[DISTANCE_BYTES] - 1 - number };
	return number < UINT8_MAX;
}

void point_pads(const struct patch_point *point, struct detour detour, distance_list *pads)
{
	size_t start = detour.index == DISTANCE_BYTES ? 0 : detour.index, count = 1;

	pads->count = 0;
	for (size_t i = 0; i < DISTANCE_BYTES; i++)
		count *= point->following[start + i].count;
	for (size_t choice = 0; choice < count; choice++) {
		uint8_t bytes[DISTANCE_BYTES];
		int32_t distance;

		for (size_t i = 0, rest = choice; i < DISTANCE_BYTES; i++) {
			bytes[i] = point->following[start + i]
					   .values[rest % point->following[start + i].count];
			rest /= point->following[start + i].count;
		}
		if (detour.index == DISTANCE_BYTES)
			bytes[DISTANCE_BYTES - 1] = detour.value;
		memcpy(&distance, bytes, sizeof distance);
		vec_push(pads, (int64_t)(start + JUMP_SIZE) + distance);
	}
}

bool point_matches(const struct patch_point *point, const uint8_t code[DISPLACED_MAX])
{
	int patched = jump_patched_byte(point->code, code);

	for (int i = 1; i < MAX(point->size, JUMP_SIZE + point->has_prefix); i++)
		if (i != patched &&
		    (i < point->size ? code[i] != point->code[i] : !can_be(point, i - 1, code[i])))
			return false;
	return true;
}

void points_free_all(patch_point_list *points)
{
	vec_each(point, points)
		free(point->name);
	vec_free(points);
}
