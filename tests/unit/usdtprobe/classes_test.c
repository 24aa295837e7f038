// Classes as debug data describes them: with bases, references, and the texts of other languages.
#include "machine_fixture.h"
#include "query/composite.h"

#include <criterion/criterion.h>

static type_pool types;

static void stop(void)
{
	machine_stop();
	type_pool_free(&types);
}

TestSuite(classes, .fini = stop);

static int complete(const struct composite *composite, uint8_t pointer_size, struct layout *layout)
{
	const struct member *members = composite->context;

	(void)pointer_size;
	for (size_t i = 0; i < composite->key; i++)
		layout_add_member(layout, members[i].name, members[i]);
	return composite->key ? 0 : -ENOENT;
}

// The members last until the end of the enclosing block.
#define CLASS(name, ...)                                                                 \
	(&composite_add(&types, name, false, complete, (struct member[]){ __VA_ARGS__ }, \
			LENGTH(((struct member[]){ __VA_ARGS__ })))                      \
		  ->type)
#define MEMBER(its_name, offset, its_type)                                             \
	{                                                                              \
		.name = (its_name), .type = (its_type), .bit_offset = 8ULL * (offset), \
		.is_base = !(its_name)                                                 \
	}

static const struct type *only_declared(const char *name)
{
	return &composite_add(&types, name, false, complete, NULL, 0)->type;
}

// The site's argument p points to the class.
static int start(const struct type *class, const char *fields)
{
	struct site site = { .provider = "test", .name = "hit", .pointer_size = 8 };

	machine_stop();
	tested = MACHINE({ .fields = fields });
	site_add_argument(&site, "p", type_pointer_to(&types, class),
			  (struct operand){ .kind = OPERAND_VALUE,
					    .size = 8,
					    .base.size = 8,
					    .index.number = REGISTER_NONE });
	return machine_add_site(tested, &site);
}

#define FIRE_WITH(site, ...)                                  \
	FIRE(tested, site,                                    \
	     machine_put(tested, (uint64_t[]){ __VA_ARGS__ }, \
			 sizeof((uint64_t[]){ __VA_ARGS__ })))

Test(classes, have_the_members_of_their_bases_and_may_hide_them)
{
	const struct type *base =
		CLASS("app::Base", MEMBER("id", 0, &type_s64), MEMBER("size", 8, &type_s64));
	const struct type *reference = type_add(
		&types,
		(struct type){ .kind = TYPE_POINTER, .is_reference = true, .target = &type_s64 });
	const struct type *cart = CLASS("app::Cart", MEMBER(NULL, 0, only_declared("lib::Unseen")),
					MEMBER(NULL, 8, base), MEMBER("id", 24, &type_s64),
					MEMBER("total", 32, reference));
	int site = start(cart, "p->id, p->Base::id, p->size, p->total + 1, *p");
	uint64_t total = machine_put(tested, &(int64_t){ 40 }, 8);

	FIRE_WITH(site, 0, 1, 2, 3, total);
	EXPECT_ANSWER("3 1 2 41 {app::Base::id=1, size=2, id=3, total=40}\n");
}

Test(classes, that_are_only_declared_cannot_be_read)
{
	struct diag_message why;

	cr_expect_lt(diag_captured(&why, start(only_declared("secret"), "p->id")), 0);
	cr_expect_not_null(strstr(why.text, "does not define struct secret"), "%s", why.text);
}

// The class has the length in its second word, and the address in the word `pointer_index`.
static void expect_text(const struct type *class, size_t pointer_index)
{
	int site = start(class, "*p");
	uint64_t words[3] = { 64, 4, 64 };

	words[pointer_index] = machine_string(tested, "soup of the day");
	FIRE(tested, site, machine_put(tested, words, sizeof words));
	EXPECT_ANSWER("\"soup\"\n");
}

Test(classes, of_rust_and_go_are_text)
{
	const struct type *bytes = type_pointer_to(&types, &type_u8);
	const struct type *unique = CLASS("Unique<u8>", MEMBER("pointer", 0, bytes));
	const struct type *raw =
		CLASS("RawVec<u8>", MEMBER("cap", 0, &type_u64), MEMBER("ptr", 16, unique));
	const struct type *vec =
		CLASS("Vec<u8>", MEMBER("buf", 0, raw), MEMBER("len", 8, &type_u64));

	expect_text(CLASS("&str", MEMBER("data_ptr", 0, bytes), MEMBER("length", 8, &type_u64)), 0);
	expect_text(CLASS("alloc::string::String", MEMBER("vec", 0, vec)), 2);
	expect_text(CLASS("string", MEMBER("str", 0, bytes), MEMBER("len", 8, &type_s64)), 0);
}

Test(classes, of_libcxx_hold_a_short_text_within_them)
{
	int site = start(
		only_declared(
			"std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >"),
		"*p");
	uint64_t heap = machine_string(tested, "on the heap");

	FIRE_WITH(site, 2 << 1 | 'h' << 8 | 'i' << 16, ~0ULL, ~0ULL);
	FIRE_WITH(site, 32 | 1, 6, heap);
	EXPECT_ANSWER("\"hi\"\n\"on the\"\n");
}
