// All code that the JVM makes is a blob in one of its code heaps. The interpreter is one blob, and
// its frames point to their methods. A compiled method is a blob that knows the size of its frame.
#include "stack/hotspot.h"

#include "common/clock.h"
#include "stack/hotspot_scopes.h"
#include "stack/symbol_name.h"

enum { HEAPS_MAX = 8, SEGMENT_SHIFT_MAX = 16, FREE_SEGMENT = 0xff, HOPS_MAX = 4096 };
enum { FRAME_WORDS_MAX = 1 << 20, WORD = sizeof(uint64_t), CACHE_BITS = 13 };
// Below the frame pointer of an interpreted frame, on both machines.
enum { CALLERS_SP_OFFSET = 1 * WORD, METHOD_OFFSET = 3 * WORD };
// The JVM takes far longer to give the place of code or of a method that was in use to another.
#define CODE_TRUSTED_NS (100 * NS_PER_MS)
#define METHOD_TRUSTED_NS NS_PER_S

struct heap {
	uint64_t low, end, segment_map, shift;
};

struct known_method {
	uint64_t address, read_ns;
	const char *name;
};

struct known_code {
	uint64_t address, read_ns;
	name_list names;	  // innermost first
	uint32_t frame_words;	  // 0 if it keeps a frame pointer
	uint32_t original_offset; // see hotspot_is_deoptimised
	bool is_interpreter, is_deoptimised;
};

struct hotspot {
	struct hotspot_layout layout;
	struct heap heaps[HEAPS_MAX];
	size_t heap_count;
	struct known_method methods[1 << CACHE_BITS];
	struct known_code code[1 << CACHE_BITS];
};

// The JVM makes all its heaps before it runs any code of its own making.
static void read_heaps(struct hotspot *jvm)
{
	uint64_t list = hotspot_word(&jvm->layout, jvm->layout.fields[HOTSPOT_HEAPS]);
	uint64_t count = hotspot_number(&jvm->layout, list, HOTSPOT_ARRAY_LENGTH, sizeof(uint32_t));
	uint64_t items = hotspot_pointer(&jvm->layout, list, HOTSPOT_ARRAY_DATA);

	for (jvm->heap_count = 0; jvm->heap_count < MIN(count, HEAPS_MAX); jvm->heap_count++) {
		uint64_t heap = hotspot_word(&jvm->layout, items + jvm->heap_count * WORD);
		uint64_t space = heap + jvm->layout.fields[HOTSPOT_HEAP_MEMORY];
		uint64_t shift = hotspot_number(&jvm->layout, heap, HOTSPOT_HEAP_SEGMENT_SHIFT,
						sizeof(uint32_t));

		jvm->heaps[jvm->heap_count] = (struct heap){
			hotspot_pointer(&jvm->layout, space, HOTSPOT_SPACE_LOW),
			hotspot_pointer(&jvm->layout, space, HOTSPOT_SPACE_END),
			hotspot_pointer(&jvm->layout,
					heap + jvm->layout.fields[HOTSPOT_HEAP_SEGMENT_MAP],
					HOTSPOT_SPACE_LOW),
			MIN(shift, SEGMENT_SHIFT_MAX),
		};
	}
}

struct hotspot *hotspot_open(int memory, struct module_image *library, uint64_t bias)
{
	struct hotspot *jvm = xcalloc(1, sizeof *jvm);

	if (library->arch && library->arch->word_size == WORD &&
	    hotspot_layout_read(&jvm->layout, memory, library, bias))
		return jvm;
	free(jvm);
	return NULL;
}

void hotspot_free(struct hotspot *jvm)
{
	for (size_t i = 0; jvm && i < LENGTH(jvm->code); i++)
		vec_free(&jvm->code[i].names);
	free(jvm);
}

// A heap's map has a byte for each segment, which says how far to go back toward the start of its
// block.
static uint64_t blob_in(const struct hotspot *jvm, const struct heap *heap, uint64_t address)
{
	uint64_t segment = (address - heap->low) >> heap->shift;
	uint8_t hop;

	for (int i = 0; i < HOPS_MAX; i++, segment -= hop) {
		if (pread(jvm->layout.memory, &hop, 1, (off_t)(heap->segment_map + segment)) != 1 ||
		    hop == FREE_SEGMENT || hop > segment)
			return 0;
		if (!hop)
			return heap->low + (segment << heap->shift) +
			       jvm->layout.fields[HOTSPOT_BLOCK_SIZE];
	}
	return 0;
}

static uint64_t blob_at(struct hotspot *jvm, uint64_t address)
{
	if (!jvm->heap_count)
		read_heaps(jvm);
	for (const struct heap *heap = jvm->heaps; heap < jvm->heaps + jvm->heap_count; heap++)
		if (address >= heap->low && address < heap->end)
			return blob_in(jvm, heap, address);
	return 0;
}

// Returns the end of the text, or NULL. It writes up to half of SYMBOL_NAME_MAX bytes.
static char *put_symbol(const struct hotspot *jvm, char *out, uint64_t symbol)
{
	size_t length =
		hotspot_number(&jvm->layout, symbol, HOTSPOT_SYMBOL_LENGTH, sizeof(uint16_t));

	length = MIN(length, SYMBOL_NAME_MAX / 2 - 1);
	hotspot_string(&jvm->layout, symbol + jvm->layout.fields[HOTSPOT_SYMBOL_BYTES], out,
		       length + 1);
	return length && strlen(out) == length ? out + length : NULL;
}

// Such as java.lang.Thread.sleep.
static const char *read_method_name(const struct hotspot *jvm, struct name_table *names,
				    uint64_t method)
{
	uint64_t constant_part =
		hotspot_pointer(&jvm->layout, method, HOTSPOT_METHOD_CONSTANT_PART);
	uint64_t pool = hotspot_pointer(&jvm->layout, constant_part, HOTSPOT_METHOD_POOL);
	uint64_t index = hotspot_number(&jvm->layout, constant_part, HOTSPOT_METHOD_NAME_INDEX,
					sizeof(uint16_t));
	uint64_t class = hotspot_pointer(&jvm->layout, pool, HOTSPOT_POOL_CLASS);
	char name[SYMBOL_NAME_MAX];
	char *end = put_symbol(jvm, name, hotspot_pointer(&jvm->layout, class, HOTSPOT_CLASS_NAME));

	if (!end ||
	    !put_symbol(jvm, end + 1,
			hotspot_pointer(&jvm->layout, pool + index * WORD, HOTSPOT_POOL_SIZE)))
		return NULL;
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	*end = '.';
	return names_intern(names, name);
}

static size_t place_for(uint64_t address)
{
	return address * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS);
}

// Here and in code_at, an older answer stays if there is no new one, as the JVM may have exited.
static const char *method_name(struct hotspot *jvm, struct name_table *names, uint64_t method,
			       uint64_t time_ns)
{
	struct known_method *known = &jvm->methods[place_for(method)];
	const char *name;

	if ((known->address != method || known->read_ns + METHOD_TRUSTED_NS < time_ns) &&
	    (name = read_method_name(jvm, names, method)))
		*known = (struct known_method){ method, clock_now_ns(), name };
	return known->address == method ? known->name : NULL;
}

// Leaves the list empty unless each has a name.
static void name_methods(struct hotspot *jvm, struct name_table *names, uint64_t blob,
			 struct known_code *code)
{
	uint64_t methods[HOTSPOT_SCOPES_MAX];
	size_t count = hotspot_scopes_at(&jvm->layout, blob, code->address + 1, methods);

	code->is_deoptimised = hotspot_is_deoptimised(&jvm->layout, blob, code->address + 1,
						      &code->original_offset);
	for (size_t i = 0; i < count; i++) {
		if (!*vec_push(&code->names, method_name(jvm, names, methods[i], code->read_ns))) {
			vec_free(&code->names);
			return;
		}
	}
}

static struct known_code read_code(struct hotspot *jvm, struct name_table *names, uint64_t address)
{
	struct known_code code = { .address = address, .read_ns = clock_now_ns() };
	uint64_t blob = blob_at(jvm, address);
	char kind[128];
	bool is_native;

	hotspot_string(&jvm->layout, hotspot_pointer(&jvm->layout, blob, HOTSPOT_BLOB_NAME), kind,
		       sizeof kind);
	// The wrapper of a native method pushes more at times, but has a frame pointer.
	is_native = strcmp(kind, "native nmethod") == 0;
	code.frame_words =
		hotspot_number(&jvm->layout, blob, HOTSPOT_BLOB_FRAME_WORDS, sizeof(uint32_t));
	if (is_native || code.frame_words > FRAME_WORDS_MAX)
		code.frame_words = 0;
	code.is_interpreter = strcmp(kind, "Interpreter") == 0;
	if (is_native || strcmp(kind, "nmethod") == 0)
		name_methods(jvm, names, blob, &code);
	else if (*kind)
		vec_push(&code.names, names_intern(names, kind));
	return code;
}

// NULL if the address is in no blob.
static const struct known_code *code_at(struct hotspot *jvm, struct name_table *names,
					uint64_t address, uint64_t time_ns)
{
	struct known_code *known = &jvm->code[place_for(address)];

	if (known->address != address || known->read_ns + CODE_TRUSTED_NS < time_ns) {
		struct known_code code = read_code(jvm, names, address);

		if (code.names.count) {
			vec_free(&known->names);
			*known = code;
		}
	}
	return known->address == address && known->names.count ? known : NULL;
}

// Every frame has its caller's frame pointer and return address at its top, even one that uses that
// register for something else.
static enum step step_by_size(struct frame *frame, const struct stack_copy *copy, uint32_t words)
{
	frame->registers[copy->arch->fp] = frame->registers[copy->arch->sp] + (words - 2ULL) * WORD;
	frame->lost &= ~(1ULL << copy->arch->fp);
	return frame_step(frame, NULL, copy);
}

// The stack grows by the arguments when compiled code calls the interpreter.
static void leave_interpreter(struct hotspot *jvm, struct name_table *names, uint64_t fp,
			      struct jit_frame *frame)
{
	uint64_t method, callers_sp;

	if (stack_copy_read(frame->copy, fp - METHOD_OFFSET, &method))
		*frame->names->items =
			method_name(jvm, names, method, frame->time_ns) ?: *frame->names->items;
	if (stack_copy_read(frame->copy, fp - CALLERS_SP_OFFSET, &callers_sp) && callers_sp > fp)
		frame->frame->registers[frame->copy->arch->sp] = callers_sp;
}

bool hotspot_step(struct hotspot *jvm, struct name_table *names, struct jit_frame *frame)
{
	const struct known_code *code = code_at(jvm, names, frame->address, frame->time_ns);
	uint64_t fp = frame->frame->registers[frame->copy->arch->fp],
		 sp = frame->frame->registers[frame->copy->arch->sp], original;

	if (code && code->is_deoptimised &&
	    stack_copy_read(frame->copy, sp + code->original_offset, &original))
		code = code_at(jvm, names, (original & frame->copy->address_mask) - 1,
			       frame->time_ns)
			       ?: code;
	if (!code)
		return false;
	vec_each(name, &code->names)
		vec_push(frame->names, *name);
	frame->step = code->frame_words ? step_by_size(frame->frame, frame->copy, code->frame_words)
					: frame_step(frame->frame, NULL, frame->copy);
	if (code->is_interpreter)
		leave_interpreter(jvm, names, fp, frame);
	frame->frame->sp_is_guessed = false;
	return true;
}
