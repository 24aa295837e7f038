// All code that the JVM makes is a blob in one of its code heaps. The interpreter is one blob, and
// its frames point to their methods. A compiled method is a blob that knows the size of its frame.
#include "stack/hotspot.h"

#include "common/clock.h"
#include "stack/hotspot_layout.h"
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

// What is known of an address of code, or of a method.
struct known {
	uint64_t address, read_ns;
	const char *name;
	uint32_t frame_words; // 0 if it keeps a frame pointer
	bool is_interpreter;
};

struct hotspot {
	int memory;
	uint64_t fields[HOTSPOT_FIELD_COUNT];
	struct heap heaps[HEAPS_MAX];
	size_t heap_count;
	struct known cache[1 << CACHE_BITS];
};

static uint64_t number_in(const struct hotspot *jvm, uint64_t object, enum hotspot_field field,
			  size_t size)
{
	return object ? hotspot_number(jvm->memory, object + jvm->fields[field], size) : 0;
}

static uint64_t word_in(const struct hotspot *jvm, uint64_t object, enum hotspot_field field)
{
	return number_in(jvm, object, field, WORD);
}

// The JVM makes all its heaps before it runs any code of its own making.
static void read_heaps(struct hotspot *jvm)
{
	uint64_t list = hotspot_word(jvm->memory, jvm->fields[HOTSPOT_HEAPS]);
	uint64_t count = number_in(jvm, list, HOTSPOT_ARRAY_LENGTH, sizeof(uint32_t));
	uint64_t items = word_in(jvm, list, HOTSPOT_ARRAY_DATA);

	for (jvm->heap_count = 0; jvm->heap_count < MIN(count, HEAPS_MAX); jvm->heap_count++) {
		uint64_t heap = hotspot_word(jvm->memory, items + jvm->heap_count * WORD);
		uint64_t space = heap + jvm->fields[HOTSPOT_HEAP_MEMORY];
		uint64_t shift = number_in(jvm, heap, HOTSPOT_HEAP_SEGMENT_SHIFT, sizeof(uint32_t));

		jvm->heaps[jvm->heap_count] = (struct heap){
			word_in(jvm, space, HOTSPOT_SPACE_LOW),
			word_in(jvm, space, HOTSPOT_SPACE_END),
			word_in(jvm, heap + jvm->fields[HOTSPOT_HEAP_SEGMENT_MAP],
				HOTSPOT_SPACE_LOW),
			MIN(shift, SEGMENT_SHIFT_MAX),
		};
	}
}

struct hotspot *hotspot_open(int memory, struct module_image *library, uint64_t bias)
{
	struct hotspot *jvm = xcalloc(1, sizeof *jvm);

	jvm->memory = memory;
	if (library->arch && library->arch->word_size == WORD &&
	    hotspot_layout_read(jvm->fields, memory, library, bias))
		return jvm;
	free(jvm);
	return NULL;
}

void hotspot_free(struct hotspot *jvm)
{
	free(jvm);
}

// A heap's map has a byte for each segment, which says how far to go back toward the start of its
// block.
static uint64_t blob_in(const struct hotspot *jvm, const struct heap *heap, uint64_t address)
{
	uint64_t segment = (address - heap->low) >> heap->shift;
	uint8_t hop;

	for (int i = 0; i < HOPS_MAX; i++, segment -= hop) {
		if (pread(jvm->memory, &hop, 1, (off_t)(heap->segment_map + segment)) != 1 ||
		    hop == FREE_SEGMENT || hop > segment)
			return 0;
		if (!hop)
			return heap->low + (segment << heap->shift) +
			       jvm->fields[HOTSPOT_BLOCK_SIZE];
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
	size_t length = number_in(jvm, symbol, HOTSPOT_SYMBOL_LENGTH, sizeof(uint16_t));

	length = MIN(length, SYMBOL_NAME_MAX / 2 - 1);
	hotspot_string(jvm->memory, symbol + jvm->fields[HOTSPOT_SYMBOL_BYTES], out, length + 1);
	return length && strlen(out) == length ? out + length : NULL;
}

// Such as java.lang.Thread.sleep.
static const char *read_method_name(const struct hotspot *jvm, struct name_table *names,
				    uint64_t method)
{
	uint64_t constant_part = word_in(jvm, method, HOTSPOT_METHOD_CONSTANT_PART);
	uint64_t pool = word_in(jvm, constant_part, HOTSPOT_METHOD_POOL);
	uint64_t index = number_in(jvm, constant_part, HOTSPOT_METHOD_NAME_INDEX, sizeof(uint16_t));
	uint64_t class = word_in(jvm, pool, HOTSPOT_POOL_CLASS);
	char name[SYMBOL_NAME_MAX];
	char *end = put_symbol(jvm, name, word_in(jvm, class, HOTSPOT_CLASS_NAME));

	if (!end || !put_symbol(jvm, end + 1, word_in(jvm, pool + index * WORD, HOTSPOT_POOL_SIZE)))
		return NULL;
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	*end = '.';
	return names_intern(names, name);
}

static struct known *place_for(struct hotspot *jvm, uint64_t address)
{
	return &jvm->cache[address * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];
}

// Here and in code_at, an older answer stays if there is no new one, as the JVM may have exited.
static const char *method_name(struct hotspot *jvm, struct name_table *names, uint64_t method,
			       uint64_t time_ns)
{
	struct known *known = place_for(jvm, method);
	const char *name;

	if ((known->address != method || known->read_ns + METHOD_TRUSTED_NS < time_ns) &&
	    (name = read_method_name(jvm, names, method)))
		*known = (struct known){ .address = method,
					 .read_ns = clock_now_ns(),
					 .name = name };
	return known->address == method ? known->name : NULL;
}

static struct known read_code(struct hotspot *jvm, struct name_table *names, uint64_t address,
			      uint64_t time_ns)
{
	struct known code = { .address = address, .read_ns = clock_now_ns() };
	uint64_t blob = blob_at(jvm, address);
	char kind[128];
	bool is_native;

	hotspot_string(jvm->memory, word_in(jvm, blob, HOTSPOT_BLOB_NAME), kind, sizeof kind);
	is_native = strcmp(kind, "native nmethod") == 0;
	if (is_native || strcmp(kind, "nmethod") == 0)
		code.name =
			method_name(jvm, names, word_in(jvm, blob, HOTSPOT_BLOB_METHOD), time_ns);
	else if (*kind)
		code.name = names_intern(names, kind);
	code.is_interpreter = strcmp(kind, "Interpreter") == 0;
	// The wrapper of a native method pushes more at times, but has a frame pointer.
	code.frame_words = number_in(jvm, blob, HOTSPOT_BLOB_FRAME_WORDS, sizeof(uint32_t));
	if (is_native || code.frame_words > FRAME_WORDS_MAX)
		code.frame_words = 0;
	return code;
}

static struct known code_at(struct hotspot *jvm, struct name_table *names, uint64_t address,
			    uint64_t time_ns)
{
	struct known *known = place_for(jvm, address);

	if (known->address != address || known->read_ns + CODE_TRUSTED_NS < time_ns) {
		struct known code = read_code(jvm, names, address, time_ns);

		if (code.name)
			*known = code;
	}
	return known->address == address ? *known : (struct known){ 0 };
}

// Every frame has its caller's frame pointer and return address at its top, even one that uses that
// register for something else.
static enum step step_by_size(struct frame *frame, const struct stack_copy *copy, uint32_t words)
{
	frame->registers[copy->arch->fp] = frame->registers[copy->arch->sp] + (words - 2ULL) * WORD;
	frame->lost &= ~(1ULL << copy->arch->fp);
	return frame_step(frame, NULL, copy);
}

const char *hotspot_step(struct hotspot *jvm, struct name_table *names, uint64_t address,
			 uint64_t time_ns, struct frame *frame, const struct stack_copy *copy,
			 enum step *step)
{
	struct known code = code_at(jvm, names, address, time_ns);
	uint64_t fp = frame->registers[copy->arch->fp], method, callers_sp;

	if (!code.name)
		return NULL;
	if (code.frame_words) {
		*step = step_by_size(frame, copy, code.frame_words);
	} else {
		*step = frame_step(frame, NULL, copy);
		if (code.is_interpreter && stack_copy_read(copy, fp - METHOD_OFFSET, &method))
			code.name = method_name(jvm, names, method, time_ns) ?: code.name;
		// The stack grows by the arguments when compiled code calls the interpreter.
		if (code.is_interpreter &&
		    stack_copy_read(copy, fp - CALLERS_SP_OFFSET, &callers_sp) && callers_sp > fp)
			frame->registers[copy->arch->sp] = callers_sp;
	}
	frame->sp_is_guessed = false;
	return code.name;
}
