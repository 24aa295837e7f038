#include "common/memory.h"
#include "elf_fixture.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>

TestSuite(symbols, .init = fixture_enter, .fini = fixture_leave);

enum { UNREADABLE = -1 };

// Built twice. Each file's `count` holds its N, so the word that an operand leads to tells whose it
// is.
static const char source[] =
	"#include <sys/sdt.h>\n"
	"#define JOIN(a, b) a##b\n#define NAME(a, b) JOIN(a, b)\n"
	"#define KEEP __attribute__((used, noinline))\n"
	"#define SITE(name) __asm__(STAP_PROBE_ASM(demo, NAME(name, N), 4@COUNT))\n"
	"#ifdef __x86_64__\n#define COUNT count(%rip)\n#else\n#define COUNT count\n#endif\n"
	"__attribute__((used)) LINKAGE volatile int count = N;\n"
	"KEEP static void local(void) { SITE(local); }\n"
	"KEEP void NAME(bare, N)(void) { SITE(bare); }\n"
	"KEEP void NAME(stores, N)(void) { count = 77; SITE(stores); }\n"
	"KEEP int NAME(calls, N)(void) { local(); SITE(calls); return 1; }\n"
	"#if N == 1\nint main(void) {}\n#endif\n";

static void build(const char *compiler, const char *linkage_of_second, const char *link_flags)
{
	fixture_write("a.c", source);
	fixture_run(
		"%s -O1 -c a.c -DN=1 -DLINKAGE=static -o 1.o && %s -O1 -c a.c -DN=2 -DLINKAGE=%s -o 2.o && gcc 1.o 2.o %s -o a",
		compiler, compiler, linkage_of_second, link_flags);
}

static int value_at(struct usdt_file *file, const char *name)
{
	struct operand operand = fixture_operand(file, name);

	return operand.kind == OPERAND_UNREADABLE ? UNREADABLE
						  : (int)fixture_word_at("a", operand.displacement);
}

static void expect_own(const char *name, const char *how)
{
	struct usdt_file *file = fixture_read("a", -1);
	char site[32];

	for (int n = 1; n <= 2; n++) {
		snprintf(site, sizeof site, "%s%d", name, n);
		cr_expect_eq(value_at(file, site), n, "%s with %s", site, how);
	}
}

Test(symbols, a_static_function_means_the_static_of_its_file)
{
	build("gcc", "static", "");
	expect_own("local", "bfd");
	cr_expect_eq(value_at(fixture_read("a", -1), "bare1"), UNREADABLE);
	build("gcc", "", "-fuse-ld=lld");
	expect_own("local", "lld and a global");
}

Test(symbols, debug_information_tells_for_a_global_function)
{
	static const char *const compilers[] = { "gcc -g", "gcc -gdwarf-4 -gz", "clang -g" };

	for (size_t i = 0; i < LENGTH(compilers); i++) {
		build(compilers[i], i ? "static" : "", i == 1 ? "-fuse-ld=gold" : "");
		expect_own("bare", compilers[i]);
	}
}

#ifdef __x86_64__
Test(symbols, so_do_the_statics_that_it_uses)
{
	build("gcc", "static", "");
	expect_own("stores", "bfd");
	expect_own("calls", "bfd");
	build("gcc", "static", "-fuse-ld=gold");
	expect_own("stores", "gold");
}
#endif

Test(symbols, a_dropped_static_is_not_taken_for_its_namesake)
{
	fixture_write_assembly(
		"1.s",
		".file \"1.c\"\n.type f, %function\nf: probe hit, \"4@count\"\n.size f, .-f");
	fixture_write("2.c", "__attribute__((used)) static int count; int main(void) {}");
	fixture_run("clang -c 1.s && gcc -no-pie -Wl,-z,noexecstack 1.o 2.c -o a");
	cr_expect_eq(value_at(fixture_read("a", -1), "hit"), UNREADABLE);
}

Test(symbols, of_a_stripped_file)
{
	build("gcc", "", "-rdynamic -s");
	cr_expect_eq(value_at(fixture_read("a", -1), "bare2"), 2);
	build("gcc", "", "-s");
	cr_expect(strstr(fixture_operand(fixture_read("a", -1), "bare2").why_unreadable,
			 "debug symbols"));
}

static void expect_reason(const char *probe, const char *reason)
{
	const char *why =
		fixture_operand(fixture_read("a", -1), probe).why_unreadable ?: "it is read";

	cr_expect(strstr(why, reason), "%s", why);
}

Test(symbols, from_a_debug_link_that_belongs_to_the_file)
{
	static const char *const ids[] = { "-Wl,--build-id", "-Wl,--build-id=none" };

	for (size_t i = 0; i < LENGTH(ids); i++) {
		build("gcc -g", "", ids[i]);
		fixture_run("objcopy --only-keep-debug a foreign");
		build("gcc -g", "static", ids[i]);
		fixture_run(
			"mkdir -p .debug && objcopy --only-keep-debug a .debug/a && objcopy -S --add-gnu-debuglink=.debug/a a");
		expect_own("bare", ids[i]);
		fixture_run("mv foreign .debug/a");
		expect_reason("local1", ".debug/a is stale");
		fixture_run("truncate -s 200 .debug/a");
		expect_reason("local1", ".debug/a is cut short");
		fixture_run("rm .debug/a && mkfifo .debug/a");
		expect_reason("local1", "install the debug symbols");
		fixture_run("rm .debug/a");
	}
}

Test(symbols, by_build_id_under_another_root)
{
	build("gcc", "static", "-Wl,--build-id=0xabcdef01");
	fixture_run(
		"d=root/usr/lib/debug/.build-id/ab && mkdir -p $d && objcopy --only-keep-debug a root/kept && "
		"ln -s /kept $d/cdef01.debug && strip a");

	AUTO_CLOSE int root = open("root", O_PATH);
	cr_expect_eq(value_at(fixture_read("a", root), "local2"), 2);
}

// The linker's own answer to each question stands in the file, at the symbol `answer`.
Test(symbols, offsets_agree_with_the_linker)
{
	static const struct {
		const char *compiler, *operand, *answer;
	} cases[] = {
		{ X86_64, "4@%fs:t@tpoff", "t@tpoff" },
		{ X86_64, "4@t@dtpoff(%rax)", "t@dtpoff" },
		{ CROSS("i386-linux-gnu"), "4@%gs:t@ntpoff", "t@ntpoff" },
		{ CROSS("i386-linux-gnu"), "4@$t@tpoff", "t@tpoff" },
		{ CROSS("i386-linux-gnu"), "4@d@GOTOFF(%ebx)", "d@GOTOFF" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		char *text = xasprintf(
			"probe hit, \"%s\"\nprobe where, \"4@answer\"\nanswer: .long %s\n.data\n.quad 0\nd: .long 0\n"
			".section .tdata, \"awT\"\n.balign 32\n.quad 0\nt: .long 0",
			cases[i].operand, cases[i].answer);

		fixture_write_assembly("a.s", text);
		free(text);
		fixture_run("%s a.s -o a", cases[i].compiler);

		struct usdt_file *file = fixture_read("a", -1);
		struct operand operand = fixture_operand(file, "hit");
		cr_expect(operand.kind != OPERAND_UNREADABLE && !operand.adds_load_bias);
		cr_expect_eq((int)operand.displacement, value_at(file, "where"), "%s",
			     cases[i].operand);
	}
}

Test(symbols, in_a_library)
{
	fixture_write_assembly(
		"a.s",
		"mov other@GOTPCREL(%rip), %rax\nprobe slot, \"8@other@GOTPCREL(%rip)\"\n"
		"probe foreign, \"4@other(%rip)\"\nprobe label, \"8@$.LC0\"\nprobe alias, \"4@.Ld$local(%rip)\"\n"
		"probe module, \"4@t@dtpoff(%rax)\"\nprobe thread, \"4@%fs:t@tpoff\"\n"
		".data\nd: .long 9\n.section .tdata, \"awT\"\n.quad 0\nt: .long 0");
	fixture_run("clang --target=x86_64-linux-gnu -fuse-ld=lld -nostdlib -shared a.s -o a");

	struct usdt_file *file = fixture_read("a", -1);
	cr_expect_eq(fixture_operand(file, "slot").kind, OPERAND_MEMORY);
	cr_expect_eq(fixture_operand(file, "module").displacement, 8);
	cr_expect_eq(value_at(file, "alias"), 9);
	cr_expect_eq(value_at(file, "foreign"), UNREADABLE);
	cr_expect_eq(value_at(file, "label"), UNREADABLE);
	cr_expect_eq(value_at(file, "thread"), UNREADABLE);
}
