// BTF's types follow each other with no length field: a type's size follows from its kind. So one
// type of an unknown kind would hide all the later ones. The format is described in the kernel's
// Documentation/bpf/btf.rst and include/uapi/linux/btf.h.
#include "engine/kernel_btf.h"

#include <string.h>

// The build machine's <linux/btf.h> may be older than the kernel, so newer parts are defined here.
enum { KIND_LOC_PARAM = BTF_KIND_ENUM64 + 1, KIND_LOC_PROTO, KIND_LOCSEC, KIND_COUNT = 128 };

struct header {
	__u16 magic;
	__u8 version, flags;
	__u32 hdr_len, type_off, type_len, str_off, str_len;
	__u32 layout_off, layout_len; // from Linux 7.1 on, if hdr_len covers them
};

// After its struct btf_type, a type has info_sz bytes, and then vlen elements of elem_sz bytes.
struct layout {
	__u8 info_sz, elem_sz;
	__u16 flags;
};

enum {
	INFERRED_SIZE_MAX = 32, // no kind so far has more than 12
	INFERENCE_STEPS_MAX = 20000000,
	NESTING_MAX = 32,
};

struct walk {
	struct kernel_btf *btf;
	const char *end;
	struct layout layouts[KIND_COUNT];
	bool is_known[KIND_COUNT];
	long steps_left;
};

// Older headers and libbpf take only 5 and 16 of these bits.
static unsigned kind_of(const struct btf_type *type)
{
	return type->info >> 24 & (KIND_COUNT - 1);
}

static size_t vlen_of(const struct btf_type *type)
{
	return type->info & 0xffffff;
}

static void learn_layouts(struct walk *walk, const struct layout *section, size_t count)
{
	static const struct layout built_in[] = {
		[BTF_KIND_INT] = { 4, 0, 0 },	   [BTF_KIND_ARRAY] = { 12, 0, 0 },
		[BTF_KIND_STRUCT] = { 0, 12, 0 },  [BTF_KIND_UNION] = { 0, 12, 0 },
		[BTF_KIND_ENUM] = { 0, 8, 0 },	   [BTF_KIND_FUNC_PROTO] = { 0, 8, 0 },
		[BTF_KIND_VAR] = { 4, 0, 0 },	   [BTF_KIND_DATASEC] = { 0, 12, 0 },
		[BTF_KIND_DECL_TAG] = { 4, 0, 0 }, [BTF_KIND_ENUM64] = { 0, 12, 0 },
		[KIND_LOC_PARAM] = { 4, 4, 0 },	   [KIND_LOC_PROTO] = { 0, 4, 0 },
		[KIND_LOCSEC] = { 0, 12, 0 },
	};

	for (size_t kind = BTF_KIND_INT; kind < KIND_COUNT; kind++) {
		// The section cannot change the old kinds, whose contents this file reads.
		bool is_listed = kind > BTF_KIND_ENUM64 && kind < count &&
				 (section[kind].info_sz | section[kind].elem_sz) % 4 == 0;

		if (is_listed)
			walk->layouts[kind] = section[kind];
		else if (kind < LENGTH(built_in))
			walk->layouts[kind] = built_in[kind];
		walk->is_known[kind] = is_listed || kind < LENGTH(built_in);
	}
}

// Returns the end of the section, or else the first type that is malformed or of an unknown kind.
static const char *index_types(struct walk *walk, const char *at)
{
	struct kernel_btf *btf = walk->btf;
	const struct btf_type **by_id = btf->by_id.items + btf->by_id.count;
	const char *end = walk->end;

	while ((size_t)(end - at) >= sizeof(struct btf_type)) {
		const struct btf_type *type = (const void *)at;
		unsigned kind = kind_of(type);
		size_t size = sizeof *type + walk->layouts[kind].info_sz +
			      walk->layouts[kind].elem_sz * vlen_of(type);

		if (!walk->is_known[kind] || size > (size_t)(end - at) ||
		    type->name_off >= btf->names_size)
			break;
		*by_id++ = type;
		if (kind == BTF_KIND_STRUCT)
			vec_push(&btf->structs, type);
		at += size;
	}
	btf->by_id.count = by_id - btf->by_id.items;
	return at;
}

// 0 if index_types has stopped at `at` for any other reason.
static unsigned unknown_kind_at(const struct walk *walk, const char *at)
{
	const struct btf_type *type = (const void *)at;

	if ((size_t)(walk->end - at) < sizeof *type || type->name_off >= walk->btf->names_size)
		return 0;
	return walk->is_known[kind_of(type)] ? 0 : kind_of(type);
}

// A type's id is its position. If a wrong size has added or skipped a type, the later ids are off,
// and functions no longer refer to prototypes.
static bool ids_are_consistent(const struct kernel_btf *btf)
{
	for (size_t id = 1; id < btf->by_id.count; id++) {
		const struct btf_type *type = btf->by_id.items[id];

		if (kind_of(type) == BTF_KIND_FUNC &&
		    (!type->type || type->type >= btf->by_id.count ||
		     kind_of(btf->by_id.items[type->type]) != BTF_KIND_FUNC_PROTO))
			return false;
	}
	return true;
}

// Tries each likely layout for the unknown kind at `at`, until one makes sense of all the remaining
// types. If none does, the index is left as it was.
static bool infer_layout(struct walk *walk, const char *at)
{
	struct kernel_btf *btf = walk->btf;
	size_t type_count = btf->by_id.count, struct_count = btf->structs.count;
	unsigned kind = unknown_kind_at(walk, at);

	if (!kind)
		return false;
	walk->is_known[kind] = true;
	for (int info = 0; info <= INFERRED_SIZE_MAX; info += 4) {
		for (int elem = 0; elem <= INFERRED_SIZE_MAX && walk->steps_left > 0; elem += 4) {
			const char *stop;

			walk->layouts[kind] = (struct layout){ .info_sz = info, .elem_sz = elem };
			stop = index_types(walk, at);
			walk->steps_left -=
				1 + btf->by_id.count - (stop == walk->end ? 0 : type_count);
			if (stop == walk->end ? ids_are_consistent(btf) : infer_layout(walk, stop))
				return true;
			btf->by_id.count = type_count;
			btf->structs.count = struct_count;
		}
	}
	walk->is_known[kind] = false;
	return false;
}

static bool read_header(struct header *header, const char *data, size_t size)
{
	size_t room;

	*header = (struct header){ 0 };
	if (size < offsetof(struct header, layout_off))
		return false;
	memcpy(header, data, MIN(size, sizeof *header));
	if (header->magic != BTF_MAGIC || header->hdr_len > size ||
	    header->hdr_len < offsetof(struct header, layout_off))
		return false;
	if (header->hdr_len < sizeof *header || !header->layout_len)
		header->layout_off = header->layout_len = 0;
	room = size - header->hdr_len;
	return (header->hdr_len | header->type_off | header->layout_off) % 4 == 0 &&
	       (__u64)header->type_off + header->type_len <= room &&
	       (__u64)header->layout_off + header->layout_len <= room &&
	       (__u64)header->str_off + header->str_len <= room && header->str_len &&
	       data[(size_t)header->hdr_len + header->str_off + header->str_len - 1] == 0;
}

int kernel_btf_index(struct kernel_btf *btf, const void *data, size_t size)
{
	struct walk walk = { .btf = btf, .steps_left = INFERENCE_STEPS_MAX };
	const char *sections, *stop;
	struct header header;

	if (!read_header(&header, data, size))
		return diag_error(EBADMSG, "its header is malformed");
	sections = (const char *)data + header.hdr_len;
	*btf = (struct kernel_btf){ .names = sections + header.str_off,
				    .names_size = header.str_len };
	btf->by_id.capacity = header.type_len / sizeof(struct btf_type) + 1;
	btf->by_id.items = xreallocarray(NULL, btf->by_id.capacity, sizeof(void *));
	btf->by_id.items[btf->by_id.count++] = NULL; // id 0 is void
	learn_layouts(&walk, (const void *)(sections + header.layout_off),
		      header.layout_len / sizeof(struct layout));
	walk.end = sections + header.type_off + header.type_len;
	stop = index_types(&walk, sections + header.type_off);
	if (stop == walk.end || infer_layout(&walk, stop))
		return 0;
	// The earlier types are still good, and may be all that the caller needs.
	btf->unknown_kind = unknown_kind_at(&walk, stop);
	if (btf->unknown_kind)
		return 0;
	diag_note("its type %zu is malformed", btf->by_id.count);
	kernel_btf_free(btf);
	return -EBADMSG;
}

void kernel_btf_free(struct kernel_btf *btf)
{
	vec_free(&btf->by_id);
	vec_free(&btf->structs);
}

const struct btf_type *kernel_btf_struct(const struct kernel_btf *btf, const char *name)
{
	vec_each(type, &btf->structs) {
		const char *own_name = btf->names + (*type)->name_off;

		if (*own_name == *name && strcmp(own_name, name) == 0)
			return *type;
	}
	return NULL;
}

// Looks through a typedef. NULL for an id that no type has.
static const struct btf_type *type_of(const struct kernel_btf *btf, const struct btf_member *member)
{
	const struct btf_type *type =
		member->type < btf->by_id.count ? btf->by_id.items[member->type] : NULL;

	return type && kind_of(type) == BTF_KIND_TYPEDEF && type->type < btf->by_id.count
		       ? btf->by_id.items[type->type]
		       : type;
}

// Malformed types can contain themselves, so both the depth and the number of visits are limited.
static long find_member(const struct kernel_btf *btf, const struct btf_type *type, const char *name,
			int depth, size_t *visits_left)
{
	size_t length = strcspn(name, ".");

	if (!type || (kind_of(type) != BTF_KIND_STRUCT && kind_of(type) != BTF_KIND_UNION) ||
	    depth > NESTING_MAX || *visits_left <= vlen_of(type))
		return -ENOENT;
	*visits_left -= vlen_of(type);
	for (size_t i = 0; i < vlen_of(type); i++) {
		const struct btf_member *member = (const struct btf_member *)(type + 1) + i;
		__u32 bits = BTF_INFO_KFLAG(type->info) ? BTF_MEMBER_BIT_OFFSET(member->offset)
							: member->offset;
		const char *own_name;
		long inner = -ENOENT;

		if (member->name_off >= btf->names_size)
			continue;
		own_name = btf->names + member->name_off;
		if (!*own_name)
			inner = find_member(btf, type_of(btf, member), name, depth + 1,
					    visits_left);
		else if (!strncmp(own_name, name, length) && !own_name[length])
			inner = name[length]
					? find_member(btf, type_of(btf, member), name + length + 1,
						      depth + 1, visits_left)
					: 0;
		if (inner >= 0)
			return bits / 8 + inner;
	}
	return -ENOENT;
}

long kernel_btf_member_offset(const struct kernel_btf *btf, const struct btf_type *type,
			      const char *name)
{
	// A member takes as many bytes as the smallest type, so there cannot be more than this.
	size_t visits_left = btf->by_id.capacity;

	return find_member(btf, type, name, 0, &visits_left);
}
