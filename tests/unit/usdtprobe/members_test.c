// Structs from provider files, in expressions on the step machine.
#include "machine_fixture.h"
#include "query/composite.h"

#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <sys/un.h>

TestSuite(members, .fini = machine_stop);

// The compiler and the provider file get the same declarations.
#define DECLARE(...) __VA_ARGS__ static const char declarations[] = #__VA_ARGS__

// clang-format off
DECLARE(
	enum op { GET, PUT };
	typedef struct { short x, y; } point_t;
	struct item {
		int id;
		const char *user;
		char tag[4];
		enum op op;
		unsigned ready : 1;
		int level : 5;
		point_t path[3];
		union { long whole; char *text; };
		struct item *next;
		int (*handler)(int);
	};
);
// clang-format on

static uint64_t put_item(int id, const char *user, uint64_t next)
{
	struct item item;

	// Neither padding nor what follows a NUL may matter.
	memset(&item, (int)(tested->next_address >> 3), sizeof item);
	item.id = id;
	memcpy(&item.user, &(uint64_t){ machine_string(tested, user) }, sizeof item.user);
	memcpy(item.tag, id == 1 ? "gold" : "ab\0", id == 1 ? 4 : 3);
	item.op = PUT;
	item.ready = 1;
	item.level = -3;
	memcpy(item.path, (point_t[]){ { 1, 2 }, { 3, 4 }, { 5, -6 } }, sizeof item.path);
	item.whole = 9;
	memcpy(&item.next, &next, sizeof next);
	item.handler = NULL;
	return machine_put(tested, &item, sizeof item);
}

static void expect_printed(const char *fields, const char *wanted)
{
	int site = START("struct item *p, int n", { .fields = fields, .providers = declarations });

	FIRE(tested, site, put_item(1, "ann", put_item(2, "bob", 0)), 2);
	EXPECT_ANSWER(wanted);
}

Test(members, are_read_through_pointers_arrays_and_unions)
{
	expect_printed("p->id, p->user, p->tag, p->next->tag, (*p).next.user",
		       "1 \"ann\" \"gold\" \"ab\" \"bob\"\n");
	expect_printed("p->ready, p->level, p->ready - 2 < 0, p->whole, p->op == PUT",
		       "1 -3 1 9 1\n");
	expect_printed(
		"p->path[1].x, p->path[n].y, p->path->y, (p->path + 2)->x, p[0].id, p->tag[3], *p->user",
		"3 -6 2 5 1 100 97\n");
	expect_printed(
		"&p->path[2] - p->path, (char *)&p->user - (char *)p, str(p->tag, 2), p->tag + 1 != 0",
		"2 8 \"go\" 1\n");
	expect_printed(
		"p->tag == \"gold\", p->user == p->next->user, p->user ~ \"a*\", p->next->next == NULL",
		"1 0 1 1\n");
}

Test(members, behind_a_bad_pointer_are_unknown)
{
	expect_printed(
		"p->next->next->id, p->next->next->user, p->next->next->tag, *p->next->next, p->next->next->level",
		"? ? ? ? ?\n");
}

Test(members, of_a_declared_pointer_leave_its_sums_in_bytes)
{
	expect_printed(
		"(char *)(p + 8) - (char *)p, (char *)((struct item *)p + 1) - (char *)p, (char *)&p[1] - (char *)p",
		"8 64 64\n");
}

#define SHOWN_ITEM(id, user, tag)                   \
	"{id=" id ", user=\"" user "\", tag=\"" tag \
	"\", op=PUT, ready=1, level=-3, path=[{x=1, y=2}, {x=3, y=4}, {x=5, y=-6}], whole=9, text=0x9, next=0x0, handler=0x0}"

Test(members, make_a_whole_that_is_one_key_whatever_its_padding)
{
	int site = START("struct item *p", { .kind = QUESTION_COUNT,
					     .fields = "*p",
					     .providers = declarations,
					     .keys_max = 4 });

	for (int i = 0; i < 50; i++)
		FIRE(tested, site, put_item(2, "bob", 0));
	FIRE(tested, site, put_item(2, "ann", 0));
	EXPECT_ANSWER(SHOWN_ITEM("2", "bob", "ab") ": 50\n" SHOWN_ITEM("2", "ann", "ab") ": 1\n");
}

Test(members, of_a_large_whole_are_cut_and_its_texts_share_the_room)
{
	int site = START("struct { char *texts[2]; int inner[40]; int rest[30][30]; } *p",
			 { .fields = "*p, p->inner", .string_max = 4096 });
	static char text[5000];
	static uint64_t whole[500];
	const char *answer;

	memset(text, 'a', sizeof text - 1);
	whole[0] = whole[1] = machine_string(tested, text);
	FIRE(tested, site, machine_put(tested, whole, sizeof whole));
	machine_end_interval(tested);
	answer = machine_answer(tested, 0);
	cr_expect_eq(occurrences("a\"...", answer), 2);
	cr_expect_gt(occurrences("a", answer), 2000);
	cr_expect_lt(occurrences("0", answer), 128 + 40);
	cr_expect_not_null(strstr(answer, "0, ...], rest=[[0"));
	cr_expect_not_null(strstr(answer, "0, ...], ...]} [0"));
}

Test(members, of_the_end_and_the_outer_span_are_read_at_their_own_hits)
{
	int outer, begin, end;

	tested = MACHINE(
		{ .kind = QUESTION_LATENCY,
		  .has_over = true,
		  .during = "open..close",
		  .providers = declarations,
		  .fields =
			  "outer.p->user, p->path[0], end.p->path[2], end.p->id - p->id, errno(end.p->id), hex(end.p->id + p->id)" });
	outer = machine_site(tested, "open", "struct item *p");
	begin = machine_site(tested, "begin", "struct item *p");
	end = machine_site(tested, "end", "struct item *p");
	FIRE(tested, outer, put_item(7, "outer", 0));
	FIRE(tested, begin, put_item(10, "", 0));
	FIRE(tested, end, put_item(32, "", 0));
	EXPECT_ANSWER("\"outer\" {x=1, y=2} {x=5, y=-6} 22 EPIPE 0x2a = 0\n");
}

Test(members, of_classes_that_hold_text_are_strings)
{
	int site = START(
		"std::string_view *view",
		{ .fields =
			  "*view, view == \"a\\0b\", str(view, 1), shape(*view), (*view)._M_len" });

	FIRE(tested, site,
	     machine_put(tested, (uint64_t[]){ 3, machine_put(tested, "a\0b secret", 10) }, 16));
	FIRE(tested, site,
	     machine_put(tested, (uint64_t[]){ 5, machine_string(tested, "x = 1 secret") }, 16));
	FIRE(tested, site, machine_put(tested, (uint64_t[]){ 0, 0 }, 16));
	machine_end_interval(tested);
	cr_expect_not_null(strstr(machine_answer(tested, 0), "\"a\\0b\" 1 \"a\" "));
	cr_expect_not_null(strstr(machine_answer(tested, 0),
				  " 3\n\"x = 1\" 0 \"x\" \"x = ?\" 5\n\"\" 0 \"\" \"\" 0\n"));
}

Test(members, formats_name_numbers)
{
	int site = START(
		"int n, long call",
		{ .fields =
			  "hex(n), errno(n), errno(-n), errno(0), syscall(call), n == -ETIMEDOUT, errno(n) != \"EPERM\", n > 0 ? errno(n) : 0, sym(call)" });

	FIRE(tested, site, -ETIMEDOUT, 0x7000);
	EXPECT_ANSWER("0xffffff92 ETIMEDOUT ETIMEDOUT 0 28672 1 1 0 0x7000\n");
}

Test(members, socket_addresses_are_read_as_far_as_their_family_goes)
{
	int site = START("void *p, int size", { .fields = "sockaddr(p, size)" });
	struct sockaddr_in6 six = { .sin6_family = AF_INET6,
				    .sin6_port = htons(443),
				    .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct sockaddr_in four = { AF_INET, htons(80), { htonl(0x0a000001) }, { 0 } };
	const struct sockaddr_un named = { AF_UNIX, "/run/a" }, abstract = { AF_UNIX, "\0name" };

	FIRE(tested, site, machine_put(tested, &four, sizeof four), sizeof four);
	FIRE(tested, site, machine_put(tested, &six, sizeof six), sizeof six);
	six.sin6_scope_id = 2;
	FIRE(tested, site, machine_put(tested, &six, sizeof six), sizeof six);
	FIRE(tested, site, machine_put(tested, &named, sizeof named), 128);
	FIRE(tested, site, machine_put(tested, &abstract, sizeof abstract), 6);
	FIRE(tested, site, machine_put(tested, &named, sizeof named), 2);
	FIRE(tested, site, machine_put(tested, &(sa_family_t){ AF_NETLINK }, 2), 2);
	FIRE(tested, site, 0, 16);
	EXPECT_ANSWER(
		"10.0.0.1:80\n[::1]:443\n[::1%2]:443\n/run/a\n@nam\nAF_UNIX\nAF_NETLINK\n?\n");
}

static void expect_refusal(const char *providers, const char *fields, const char *reason)
{
	struct diag_message why;

	cr_expect_lt(diag_captured(&why, START("struct item *p, void *any",
					       { .fields = fields, .providers = providers })),
		     0, "%s", fields);
	cr_expect_not_null(strstr(why.text, reason), "%s", why.text);
}

// Each declares an item whose `id` is its second int.
Test(members, a_name_means_what_it_does_in_cxx)
{
	static const char *const files[] = {
		"struct pad { int a; }; class other { struct pad { long a; }; }; struct item { pad p; int id; };",
		"struct pad { int a; }; namespace b { struct pad { long a; }; } struct item { struct pad p; int id; };",
		"namespace a { using pad = int; } namespace b { using pad = long; } namespace a { struct item { pad p; int id; }; }",
		"using pad = int; namespace a { using pad = long; struct item { ::pad p; int id; }; }",
		"namespace a { namespace b { struct pad { int a; }; } struct item { b::pad p; int id; }; }",
		"enum pad : int { A }; namespace b { enum pad : long { B }; } struct item { pad p; int id; };",
		"enum { N = 4 }; class other { enum { N = 8 }; }; enum class e { N = 16 }; struct item { char p[N]; int id; };",
		"enum class e { N = 4 }; enum class f { N = 8 }; struct item { char p[(int)e::N]; int id; };",
		"constexpr int N = 8; struct item { static const size_t N = 2 * 2; char p[N]; int id; };",
		"struct item { char operator, template[1]; char virtual : 8; char friend; int id; };",
		"struct item { const static int n = 1; [[nodiscard]] static int m; int p; item &operator[](int); int id; };",
		"namespace a { constexpr auto N = 4; } struct item { char p[a::N]; int id; };",
	};

	for (size_t i = 0; i < LENGTH(files); i++) {
		int site = START("struct item *p", { .fields = "p->id", .providers = files[i] });

		FIRE(tested, site,
		     machine_put(tested, (int[]){ 1, 2, 3, 4, 5, 6 }, 6 * sizeof(int)));
		EXPECT_ANSWER("2\n");
	}
}

Test(members, a_pointer_is_to_the_class_of_its_own_namespace)
{
	int site = START(
		"b::list *p",
		{ .fields = "p->head->id, p->head->next->id",
		  .providers =
			  "struct node { int id; };"
			  "namespace b { struct node; struct list { node *head; }; struct node { node *next; int id; }; }" });
	uint64_t last = machine_put(tested, (uint64_t[]){ 0, 2 }, 16);
	uint64_t first = machine_put(tested, (uint64_t[]){ last, 1 }, 16);

	FIRE(tested, site, machine_put(tested, &first, sizeof first));
	EXPECT_ANSWER("1 2\n");
}

Test(members, mistakes_say_what_to_do)
{
	expect_refusal(declarations, "p->usr", "struct item has no member 'usr'; it has user, ");
	expect_refusal(declarations, "any->id", "cast it");
	expect_refusal(declarations, "p->id.x", "no struct");
	expect_refusal(declarations, "*p + 1", "a whole struct item");
	expect_refusal(declarations, "p->path[3]", "has 3 elements");
	expect_refusal(declarations, "&p->ready", "has an address");
	expect_refusal(declarations, "((struct itme *)any)->id", "'struct itme' is not defined");
	expect_refusal(declarations, "sym(any) == \"main\"", "only when it is shown");
	expect_refusal(declarations, "errno(p->id) == \"EWHAT\"", "no value has this name");
}

Test(members, a_struct_that_is_not_understood_is_refused_with_its_line)
{
	expect_refusal("struct item {\n int id;\n lock_t lock;\n};", "p->id",
		       "test.d:3: 'lock_t' is not defined");
	expect_refusal("struct item {\n int id[SIZE];\n};", "*p",
		       "test.d:2: 'SIZE' is not defined");
	expect_refusal("struct a { b_t b; };\nstruct item { struct a a; };", "*p",
		       "test.d:1: 'b_t'");
	expect_refusal("struct item { struct item self; };", "*p",
		       "test.d:1: 'struct item' is not defined");
	expect_refusal("struct item { int a : 33; };", "*p", "a width that fits");
	expect_refusal("struct item { int a int b; };", "*p", "expected ';'");
	expect_refusal("struct item { int a; } PACKED;", "*p", "'PACKED' is not understood");
	expect_refusal("struct item { int a __attribute__((vector_size(16))); };", "*p",
		       "'vector_size' is not understood");
	expect_refusal("struct item : base { int a; };", "*p", "'base' is not defined");
	expect_refusal("struct b { int a; };\nstruct item : virtual b { int c; };", "*p",
		       "test.d:2: a virtual base");
	expect_refusal("struct b { long a = 1; char b; };\nstruct item : b { char c; };", "*p",
		       "test.d:2: compilers differ on using the padding");
	expect_refusal("struct b { b() = default; long a; char c; };\nstruct item : b { char d; };",
		       "*p", "test.d:2: compilers differ on using the padding");
	expect_refusal("struct tag {};\nstruct item { struct tag t; int a; };", "*p",
		       "test.d:2: an empty struct takes a byte in C++");
}

Test(members, whose_size_is_in_doubt_in_a_32_bit_program_are_refused_only_there)
{
	static const char *const sources[] = {
		"struct s { time_t at; };", "struct s { char pad[sizeof(long)]; };",
		"typedef char pad_t[sizeof(void *)]; struct s { pad_t pad; };"
	};

	for (size_t i = 0; i < LENGTH(sources); i++) {
		signature_list list = { 0 };
		struct diag_message why;
		const struct type *type;

		cr_assert_eq(
			signature_parse_providers(&list, "x.d", sources[i], strlen(sources[i])), 0);
		type = signature_find_type(&list, "test", "s");
		cr_expect_eq(type_measure(type, 8), 8);
		cr_expect_lt(diag_captured(&why, type_measure(type, 4)), 0);
		cr_expect_not_null(strstr(why.text, "32-bit program"), "%s", why.text);
		signature_list_free(&list);
	}
}

Test(members, an_inner_struct_may_have_the_tag_of_an_outer_one)
{
	const char *source =
		"struct a { struct b { struct a { char x; } a; long y; } b; char z; };";
	signature_list list = { 0 };
	const struct layout *layout;

	cr_assert_eq(signature_parse_providers(&list, "x.d", source, strlen(source)), 0);
	cr_assert_eq(type_layout(signature_find_type(&list, "test", "a"), 8, &layout), 0);
	cr_expect_eq(layout->size, 24);
	cr_expect_eq(layout->members.count, 2);
	signature_list_free(&list);
}

Test(members, of_cxx_classes_are_declared_as_in_a_header)
{
	static const char header[] =
		"namespace app { enum class Mode : uint8_t { Off, On }; enum class Light { On, Off };\n"
		"using Id = uint16_t;\n"
		"class Cart final { public: Cart() : id{1}, mode(Mode::On) {} ~Cart();\n"
		"  static int count; int total() const { return 1; } bool operator<(const Cart &) const;\n"
		"  struct Line { char code; };\n"
		" private: Id id = 0; Mode mode{}; Line line; std::vector<int> *parts; struct timespec at; }; }\n"
		"namespace other { struct Cart { char id; }; }";
	int site = START(
		"void *p",
		{ .providers = header,
		  .fields =
			  "*(app::Cart *)p, ((const app::Cart *)p)->mode == app::Mode::On, ((app::Cart *)p)->mode == On, *(other::Cart *)p" });

	FIRE(tested, site, machine_put(tested, (uint64_t[]){ 0x41010102, 0, 5, 6 }, 32));
	EXPECT_ANSWER(
		"{id=258, mode=On, line={code=65}, parts=0x0, at={tv_sec=5, tv_nsec=6}} 1 1 {id=2}\n");
}
