#include "code/body.h"

// Each function that is followed costs a trap at its returns, whoever has called it.
enum { FOLLOWED_PARTS_MAX = 32, PARTS_MAX = 1024, LITERAL_SIZE = 8 };

struct path {
	size_t part;
	uint64_t address;
};

struct reader {
	struct body *body;
	const struct code *code;
	uint64_t entry;
	bool follows_tails;
	VEC(struct path) paths; // those from `next_path` on are yet to be read
	size_t next_path;
};

static uint8_t *marks_at(const struct body_part *part, uint64_t address)
{
	return &part->extent.marks[address - part->extent.range.start];
}

static struct body_part *find_part(const struct body *body, uint64_t address)
{
	vec_each(part, &body->parts)
		if (range_has(part->extent.range, address))
			return part;
	return NULL;
}

static struct body_part *add_part(struct reader *reader, uint64_t address, unsigned distance)
{
	struct extent extent = code_extent_from(reader->code, address);

	extent.marks = xcalloc(extent.range.size + 1, 1);
	return vec_push(&reader->body->parts,
			(struct body_part){ .extent = extent,
					    .distance = distance,
					    .has_hidden_targets = extent.has_landing_pads });
}

static void add_path(struct reader *reader, const struct body_part *part, uint64_t address)
{
	vec_push(&reader->paths, (struct path){ part - reader->body->parts.items, address });
}

static void add_exit(struct reader *reader, enum exit_kind kind, size_t part,
		     const struct instruction *instruction)
{
	vec_push(&reader->body->exits, (struct body_exit){ kind, part, *instruction });
}

static void give_up(struct reader *reader, uint64_t address)
{
	reader->body->unknown_address = reader->body->unknown_address ?: address;
}

// Adds the code at the target to the body. Returns false if there is too much already.
static bool follow(struct reader *reader, size_t from, const struct instruction *instruction,
		   uint64_t target)
{
	struct body *body = reader->body;
	struct body_part source = body->parts.items[from];
	struct body_part *part = range_has(source.extent.range, target) ? &body->parts.items[from]
									: find_part(body, target);

	if (!part) {
		// With its frame still there, it jumps to a part that was split off it.
		bool stays = code_has_frame(reader->code, instruction->address);

		if (from && !stays && body->parts.count >= FOLLOWED_PARTS_MAX &&
		    instruction->flow == FLOW_JUMP)
			return false;
		if (!image_is_code(reader->code->image, target) || body->parts.count == PARTS_MAX) {
			give_up(reader, instruction->address);
			return true;
		}
		part = add_part(reader, target, source.distance + 1);
		part->has_hidden_targets |= stays && source.has_hidden_targets;
	}
	*marks_at(part, target) |= MARK_TARGET;
	add_path(reader, part, target);
	return true;
}

// The dynamic linker decides where such a stub leads, even if the file has a function of that name.
static bool is_import_stub(const struct code *code, uint64_t address)
{
	return code_section_at(code, address, ".plt").size ||
	       code_section_at(code, address, ".iplt").size;
}

// Control goes from the instruction, which is in part `from`, to the target.
static void go_to(struct reader *reader, size_t from, const struct instruction *instruction,
		  uint64_t target)
{
	bool is_in_body = find_part(reader->body, target);

	if (target == reader->entry && !from)
		vec_push(&reader->body->loops, *instruction);
	else if (!is_in_body && !reader->follows_tails)
		return;
	else if (target == reader->entry || (!is_in_body && is_import_stub(reader->code, target)) ||
		 !follow(reader, from, instruction, target))
		add_exit(reader, EXIT_JUMP, from, instruction);
}

// Whether there is a jump table of the part at this address. Its entries are addresses, or
// distances from the table.
static bool is_table_of(const struct code *code, const struct body_part *part, uint64_t table)
{
	const GElf_Phdr *segment = image_segment_at(code->image, table, sizeof(uint64_t), PF_R);
	struct address_range inside = { part->extent.range.start + 1, part->extent.range.size - 1 };
	uint64_t first;

	return segment && !image_is_code(code->image, table) &&
	       pread(code->image->fd, &first, sizeof first,
		     (off_t)segment_offset(segment, table)) == sizeof first &&
	       (range_has(inside, first) || range_has(inside, table + (int32_t)first));
}

// Whether a table of addresses may lead to the entry. Its length is not known.
static bool table_has_entry(const struct reader *reader, uint64_t table)
{
	enum { ENTRIES_MAX = 512 };
	const struct image *image = reader->code->image;
	const GElf_Phdr *segment = image_segment_at(image, table, sizeof(uint64_t), PF_R);
	uint64_t entries[ENTRIES_MAX] = { 0 };

	if (!segment ||
	    pread(image->fd, entries, sizeof entries, (off_t)segment_offset(segment, table)) < 0)
		return false;
	for (size_t i = 0; i < ENTRIES_MAX && image_is_code(image, entries[i]); i++)
		if (entries[i] == reader->entry)
			return true;
	return false;
}

// What the registers hold, as far as one path shows.
struct holdings {
	uint64_t sums;	// a bit for each that was last written by adding two
	uint64_t inner; // and for each that points into the part
};

static void note_data(struct body_part *part, struct holdings *held,
		      const struct instruction *instruction)
{
	bool is_inner = range_has(part->extent.range, instruction->given);

	part->has_data_inside |= instruction->read_through & held->inner;
	held->sums = instruction->is_sum ? held->sums | instruction->written
					 : held->sums & ~instruction->written;
	held->inner = instruction->gives == GIVES_ADDRESS && is_inner
			      ? held->inner | instruction->written
			      : held->inner & ~instruction->written;
}

static void jump_through_pointer(struct reader *reader, size_t from, const struct instruction *jump,
				 uint64_t sums)
{
	struct body_part *part = &reader->body->parts.items[from];
	const struct operand *pointer = &jump->pointer;
	bool is_switch = jump->is_switch ||
			 (pointer->kind == OPERAND_VALUE && pointer->base.number != REGISTER_NONE &&
			  sums & REGISTER_BIT(pointer->base.number));

	if (pointer->adds_load_bias) {
		add_exit(reader, EXIT_JUMP, from, jump);
		return;
	}
	part->extent.has_jump_table = part->has_hidden_targets = true;
	if (pointer->base.number == REGISTER_NONE &&
	    is_table_of(reader->code, part, pointer->displacement)) {
		part->has_table_outside = true;
		if (!from && table_has_entry(reader, pointer->displacement))
			vec_push(&reader->body->loops, *jump);
	} else if (!is_switch && !code_has_frame(reader->code, jump->address)) {
		add_exit(reader, EXIT_POINTER, from, jump);
	}
}

static void mark_inside(const struct body_part *part, uint64_t start, uint64_t end)
{
	for (uint64_t address = start; address < end; address++)
		if (range_has(part->extent.range, address))
			*marks_at(part, address) |= MARK_INSIDE;
}

static void read_path(struct reader *reader, struct path path, bool is_reached)
{
	struct instruction instruction;
	struct holdings held = { 0 };
	// Only assembly code runs on into the next function. A call at the end does not return.
	bool may_run_on = is_reached;

	for (uint64_t address = path.address;; address += instruction.size) {
		struct body_part *part = &reader->body->parts.items[path.part];

		if (!range_has(part->extent.range, address)) {
			if (may_run_on && address != path.address && address != reader->entry &&
			    image_is_code(reader->code->image, address))
				go_to(reader, path.part, &instruction, address);
			return;
		}
		if (*marks_at(part, address) & MARK_START)
			return;
		if (!code_decode(reader->code, address, &instruction)) {
			give_up(reader, address);
			return;
		}
		*marks_at(part, address) |= MARK_START;
		mark_inside(part, address + 1, address + instruction.size);
		if (instruction.gives == LOADS_LITERAL)
			mark_inside(part, instruction.given, instruction.given + LITERAL_SIZE);
		if (instruction.gives == GIVES_ADDRESS && !part->extent.is_unwound &&
		    !part->has_table_outside)
			part->has_table_outside =
				is_table_of(reader->code, part, instruction.given);
		part->has_calls |= instruction.flow == FLOW_CALL;
		if (!instruction.is_padding)
			may_run_on = instruction.flow != FLOW_CALL;
		if (instruction.flow == FLOW_RETURN)
			add_exit(reader, EXIT_RETURN, path.part, &instruction);
		else if (instruction.flow == FLOW_JUMP && instruction.is_indirect)
			jump_through_pointer(reader, path.part, &instruction, held.sums);
		else if (instruction.flow == FLOW_JUMP)
			go_to(reader, path.part, &instruction, instruction.target);
		if (instruction.flow >= FLOW_JUMP && instruction.condition.kind == WHEN_ALWAYS)
			return;
		note_data(&reader->body->parts.items[path.part], &held, &instruction);
	}
}

static void read_paths(struct reader *reader)
{
	while (reader->next_path < reader->paths.count)
		read_path(reader, reader->paths.items[reader->next_path++], true);
}

static bool is_unread(const struct body_part *part, uint64_t address)
{
	return range_has(part->extent.range, address) &&
	       !(*marks_at(part, address) & (MARK_START | MARK_INSIDE));
}

// Returns the end of the unread bytes that start at the address, or 0 if they do not look like
// code.
static uint64_t check_gap(const struct code *code, const struct body_part *part, uint64_t address)
{
	struct instruction instruction;
	uint64_t end = address;
	bool may_have_code =
		part->extent.is_exact && !part->has_data_inside &&
		(part->extent.is_unwound || part->has_table_outside || code_is_go(code, address));

	while (is_unread(part, end))
		end++;
	for (; address < end; address += instruction.size)
		if (!code_decode(code, address, &instruction) || instruction.is_implausible ||
		    (!may_have_code && !instruction.is_padding) ||
		    (instruction.target && !image_is_code(code->image, instruction.target)))
			return 0;
	return address == end ? end : 0;
}

static void sweep(struct reader *reader, size_t index)
{
	struct address_range range = reader->body->parts.items[index].extent.range;
	uint64_t checked_to = 0;

	for (uint64_t address = range.start; range_has(range, address); address++) {
		const struct body_part *part = &reader->body->parts.items[index];

		if (!is_unread(part, address))
			continue;
		if (address >= checked_to &&
		    !(checked_to = check_gap(reader->code, part, address))) {
			give_up(reader, address);
			return;
		}
		read_path(reader, (struct path){ index, address }, false);
		read_paths(reader);
	}
}

// After a panic, Go's runtime resumes a function at a place that no jump leads to.
static bool needs_sweep(const struct code *code, const struct body_part *part)
{
	return !part->is_swept && (part->has_hidden_targets ||
				   (part->has_calls && code_is_go(code, part->extent.range.start)));
}

static void read_all(struct reader *reader)
{
	struct body *body = reader->body;

	read_paths(reader);
	for (size_t i = 0; i < body->parts.count && !body->unknown_address;) {
		if (!needs_sweep(reader->code, &body->parts.items[i])) {
			i++;
			continue;
		}
		body->parts.items[i].is_swept = true;
		sweep(reader, i);
		i = 0;
	}
	// Bytes that were read in two ways cannot be relied on.
	vec_each(exit, &body->exits)
		if (!starts_instruction(
			    *marks_at(&body->parts.items[exit->part], exit->instruction.address)))
			give_up(reader, exit->instruction.address);
}

void body_read_with_tails(struct body *body, const struct code *code, uint64_t entry,
			  const address_list *cold_parts)
{
	struct reader reader = {
		.body = body, .code = code, .entry = entry, .follows_tails = cold_parts
	};

	*body = (struct body){ 0 };
	add_path(&reader, add_part(&reader, entry, 0), entry);
	read_all(&reader);
	// A jump table may be all that leads to a cold part.
	for (size_t i = 0; cold_parts && body->parts.items->has_hidden_targets &&
			   i < cold_parts->count && body->parts.count < PARTS_MAX;
	     i++) {
		uint64_t address = cold_parts->items[i];

		(find_part(body, address) ?: add_part(&reader, address, 1))->has_hidden_targets =
			true;
		read_all(&reader);
	}
	vec_free(&reader.paths);
}

void body_read(struct body *body, const struct code *code, uint64_t entry)
{
	body_read_with_tails(body, code, entry, NULL);
}

void body_free(struct body *body)
{
	vec_each(part, &body->parts)
		free(part->extent.marks);
	vec_free(&body->parts);
	vec_free(&body->exits);
	vec_free(&body->loops);
}

uint8_t body_marks(const struct body *body, uint64_t address)
{
	const struct body_part *part = find_part(body, address);

	return part ? *marks_at(part, address) : 0;
}

// A part that was split off a function is entered at many places, so its gaps are read too.
static void mark_extent(const struct code *code, struct extent *extent)
{
	struct body body = { 0 };
	struct reader reader = { .body = &body, .code = code, .entry = extent->range.start };
	struct body_part *part = add_part(&reader, reader.entry, 0);

	part->has_hidden_targets |= extent->is_unwound;
	add_path(&reader, part, reader.entry);
	read_all(&reader);
	extent->has_jump_table = part->extent.has_jump_table;
	extent->marks = xcalloc(extent->range.size, 1);
	for (uint64_t i = 0; i < extent->range.size; i++)
		extent->marks[i] = body_marks(&body, extent->range.start + i);
	vec_free(&reader.paths);
	body_free(&body);
}

uint8_t code_marks(struct code *code, uint64_t address)
{
	struct extent *extent = code_extent_at(code, address);

	if (extent && !extent->marks)
		mark_extent(code, extent);
	return extent ? extent->marks[address - extent->range.start] : 0;
}
