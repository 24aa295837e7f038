#include "engine/kernel_btf.h"
#include "engine/offsets.h"

#include <criterion/criterion.h>
#include <string.h>

enum { NEW_KIND = 36, OTHER_NEW_KIND = 100 }; // the low five bits of both spell a struct
enum { HDR_LEN = 1, TYPE_OFF, TYPE_LEN, STR_OFF, STR_LEN, LAYOUT_OFF, LAYOUT_LEN };

static VEC(__u32) types;
static __u32 last_id;
static char names[256];
static __u32 names_size = 1;
static __u8 layouts[128][4];
static bool has_layouts;

static __u32 *blob;
static size_t blob_size;
static struct kernel_btf btf;
static struct diag_message why;

static void start_over(void)
{
	kernel_btf_free(&btf);
	vec_free(&types);
	free(blob);
	blob = NULL;
	last_id = 0;
	names_size = 1;
}

TestSuite(kernel_btf, .fini = start_over);

static void add_words(__u32 word, size_t count)
{
	while (count--)
		vec_push(&types, word);
}

static void add_record(const char *name, __u32 second, __u32 third)
{
	add_words(*name ? names_size : 0, 1);
	add_words(second, 1);
	add_words(third, 1);
	if (*name)
		names_size = stpcpy(names + names_size, name) + 1 - names;
}

static __u32 add_type(const char *name, __u32 kind, __u32 vlen, __u32 size_or_type)
{
	add_record(name, kind << 24 | vlen, size_or_type);
	return ++last_id;
}

static void add_member(const char *name, __u32 type, __u32 offset)
{
	add_record(name, type, 8 * offset);
}

static void add_filled_type(__u32 kind, __u32 info_sz, __u32 elem_sz, __u32 vlen)
{
	add_type("", kind, vlen, 0);
	add_words(7, (info_sz + elem_sz * vlen) / 4);
}

// A struct with `pid` at 8 and, in an anonymous union, `comm` at 16; and a function.
static void add_task(void)
{
	__u32 number = add_type("int", BTF_KIND_INT, 0, 4), anonymous;

	add_words(32, 1);
	anonymous = add_type("", BTF_KIND_UNION, 1, 4);
	add_member("comm", number, 0);
	add_type("task_struct", BTF_KIND_STRUCT, 2, 24);
	add_member("pid", number, 8);
	add_member("", anonymous, 16);
	add_type("fork", BTF_KIND_FUNC, 0, add_type("", BTF_KIND_FUNC_PROTO, 0, number));
}

// The blob has no spare byte, so that the sanitizer sees any read past its end.
static void build(void)
{
	__u32 header_size = has_layouts ? 32 : 24, types_size = 4 * types.count;
	__u32 layouts_size = has_layouts ? sizeof layouts : 0;
	__u32 header[] = { BTF_MAGIC | BTF_VERSION << 16, header_size, 0,	   types_size,
			   types_size + layouts_size,	  names_size,  types_size, layouts_size };
	char *at;

	blob_size = header_size + types_size + layouts_size + names_size;
	blob = xcalloc(1, blob_size);
	at = mempcpy(blob, header, header_size);
	at = mempcpy(at, types.items, types_size);
	at = mempcpy(at, layouts, layouts_size);
	memcpy(at, names, names_size);
}

static long offset_of(const char *name)
{
	return kernel_btf_member_offset(&btf, kernel_btf_struct(&btf, "task_struct"), name);
}

static void expect_task(void)
{
	build();
	cr_assert_eq(diag_captured(&why, kernel_btf_index(&btf, blob, blob_size)), 0, "%s",
		     why.text);
	cr_expect_eq(offset_of("pid"), 8);
	cr_expect_eq(offset_of("comm"), 16);
	cr_expect_eq(offset_of("absent"), -ENOENT);
}

static void expect_refusal(size_t size, const char *text)
{
	struct kernel_offsets offsets;
	void *copy = xmemdup(blob, size);

	cr_expect_lt(diag_captured(&why, offsets_parse(&offsets, copy, size)), 0);
	cr_expect_str_eq(why.text, text);
	free(copy);
}

Test(kernel_btf, the_layout_section_gives_the_size_of_a_new_kind)
{
	has_layouts = true;
	layouts[NEW_KIND][0] = 200;
	layouts[NEW_KIND][1] = 100;
	add_filled_type(NEW_KIND, 200, 100, 3);
	add_task();
	expect_task();
}

Test(kernel_btf, a_path_leads_through_a_typedef)
{
	__u32 context = add_type("", BTF_KIND_STRUCT, 2, 16), named;

	add_member("id", 0, 0);
	add_member("generation", 0, 8);
	named = add_type("context_t", BTF_KIND_TYPEDEF, 0, context);
	add_type("task_struct", BTF_KIND_STRUCT, 2, 48);
	add_member("contexts", named, 0);
	add_member("context", named, 32);
	build();
	cr_assert_eq(kernel_btf_index(&btf, blob, blob_size), 0);
	cr_expect_eq(offset_of("context.generation"), 40);
	cr_expect_eq(offset_of("context.gen"), -ENOENT);
	cr_expect_eq(offset_of("generation"), -ENOENT);
}

Test(kernel_btf, a_type_may_have_more_than_65535_elements)
{
	add_filled_type(BTF_KIND_ENUM, 0, 8, 70000);
	add_task();
	expect_task();
}

Test(kernel_btf, without_a_layout_section_the_sizes_of_new_kinds_are_inferred)
{
	for (__u32 info_sz = 0; info_sz <= 32; info_sz += 4) {
		for (__u32 elem_sz = 0; elem_sz <= 32; elem_sz += 4) {
			add_filled_type(NEW_KIND, info_sz, elem_sz, 0);
			add_type("", BTF_KIND_PTR, 0, 0);
			add_filled_type(OTHER_NEW_KIND, elem_sz, info_sz, 1);
			add_filled_type(NEW_KIND, info_sz, elem_sz, 3);
			add_task();
			expect_task();
			cr_expect_eq(btf.by_id.count, last_id + 1);
			start_over();
		}
	}
}

Test(kernel_btf, the_contents_of_a_new_kind_are_not_taken_for_a_type)
{
	add_type("", NEW_KIND, 0, 0);
	add_record("", BTF_KIND_PTR << 24, 0);
	add_task();
	expect_task();
}

Test(kernel_btf, types_before_one_of_unknown_size_are_found)
{
	add_task();
	add_filled_type(NEW_KIND, 200, 0, 0);
	expect_task();
}

Test(kernel_btf, a_struct_behind_a_type_of_unknown_size_is_named)
{
	add_filled_type(NEW_KIND, 200, 0, 0);
	add_task();
	build();
	expect_refusal(
		blob_size,
		"task_struct.comm is not among the types before one of kind 36, whose size is unknown");
}

Test(kernel_btf, a_missing_member_is_named)
{
	add_task();
	build();
	expect_refusal(blob_size, "it has no task_struct.tgid");
}

Test(kernel_btf, inference_gives_up_on_endless_possibilities)
{
	for (__u32 kind = NEW_KIND; kind < OTHER_NEW_KIND; kind++)
		add_type("", kind, 0, 0);
	add_words(0, 100);
	build();
	cr_assert_eq(diag_captured(&why, kernel_btf_index(&btf, blob, blob_size)), 0);
	cr_expect_eq(btf.unknown_kind, NEW_KIND);
}

Test(kernel_btf, a_struct_that_contains_itself_ends_the_search)
{
	add_type("task_struct", BTF_KIND_STRUCT, 1000, 8);
	for (int i = 0; i < 1000; i++)
		add_member("", 1, 0);
	build();
	expect_refusal(blob_size, "it has no task_struct.comm");
}

Test(kernel_btf, a_type_that_runs_past_its_section_is_refused)
{
	add_task();
	add_type("", BTF_KIND_STRUCT, 2, 8);
	build();
	expect_refusal(blob_size, "its type 6 is malformed");
}

Test(kernel_btf, sections_outside_the_file_are_refused)
{
	has_layouts = true;
	add_task();
	build();
	for (size_t size = 1; size < blob_size; size++)
		expect_refusal(size, "its header is malformed");
	for (int field = HDR_LEN; field <= LAYOUT_LEN; field++) {
		__u32 good = blob[field];

		blob[field] = -4;
		expect_refusal(blob_size, "its header is malformed");
		blob[field] = good;
	}
}

Test(kernel_btf, no_flipped_bit_leads_outside_the_file)
{
	struct kernel_offsets offsets;

	add_filled_type(NEW_KIND, 4, 8, 2);
	add_task();
	build();
	for (size_t bit = 0; bit < 8 * blob_size; bit++) {
		((__u8 *)blob)[bit / 8] ^= 1 << bit % 8;
		cr_expect_lt(diag_captured(&why, offsets_parse(&offsets, blob, blob_size)), 0);
		((__u8 *)blob)[bit / 8] ^= 1 << bit % 8;
	}
}
