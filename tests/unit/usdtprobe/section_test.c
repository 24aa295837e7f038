#include "common/memory.h"
#include "dwarf/section.h"

#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

enum { WORD_COUNT = 700001, SIZE = WORD_COUNT * sizeof(uint64_t) };

struct compressed {
	int fd;
	Elf *elf;
	struct section *section;
	const volatile uint64_t *words;
};

static uint64_t word_at(size_t index)
{
	return index / 8 * 0x9e3779b97f4a7c15;
}

// An ELF file with one section. If `flipped` is not 0, the byte so far from its end is wrong.
static int write_file(size_t flipped)
{
	struct file {
		Elf64_Ehdr header;
		Elf64_Shdr sections[2];
		Elf64_Chdr compression;
		uint8_t stream[SIZE];
	} *file = xcalloc(1, sizeof *file);
	uint64_t *words = xcalloc(WORD_COUNT, sizeof *words);
	int fd = memfd_create("elf", MFD_CLOEXEC);
	uLongf size = SIZE;

	for (size_t i = 0; i < WORD_COUNT; i++)
		words[i] = word_at(i);
	cr_assert_eq(compress2(file->stream, &size, (Bytef *)words, SIZE, Z_BEST_SPEED), Z_OK);
	file->stream[size - flipped] ^= 1;
	file->header = (Elf64_Ehdr){ .e_ident = ELFMAG "\2\1\1",
				     .e_version = EV_CURRENT,
				     .e_shoff = offsetof(struct file, sections),
				     .e_shentsize = sizeof(Elf64_Shdr),
				     .e_shnum = LENGTH(file->sections) };
	file->sections[1] = (Elf64_Shdr){ .sh_type = SHT_PROGBITS,
					  .sh_flags = SHF_COMPRESSED,
					  .sh_offset = offsetof(struct file, compression),
					  .sh_size = sizeof file->compression + size };
	file->compression = (Elf64_Chdr){ .ch_type = ELFCOMPRESS_ZLIB, .ch_size = SIZE };
	cr_assert_gt(write(fd, file, offsetof(struct file, stream) + size), 0);
	free(words);
	free(file);
	return fd;
}

static struct compressed open_compressed(size_t flipped)
{
	struct compressed file = { .fd = write_file(flipped) };

	elf_version(EV_CURRENT);
	file.elf = elf_begin(file.fd, ELF_C_READ_MMAP, NULL);
	file.section = section_open(file.elf, elf_getscn(file.elf, 1), file.fd);
	file.words = elf_getdata(elf_getscn(file.elf, 1), NULL)->d_buf;
	return file;
}

static void close_compressed(const struct compressed *file)
{
	section_close(file->section);
	elf_end(file->elf);
	close(file->fd);
}

static size_t resident_size(const struct compressed *file)
{
	unsigned char pages[SIZE / 4096 + 1] = { 0 };
	size_t size = 0;

	cr_assert_eq(mincore((void *)file->words, SIZE, pages), 0);
	for (size_t i = 0; i < LENGTH(pages); i++)
		size += pages[i] & 1 ? getpagesize() : 0;
	return size;
}

Test(section, only_the_chunks_that_are_read_take_memory)
{
	static const size_t indexes[] = { 500000, 3, WORD_COUNT - 1, 200000, 499999 };
	struct compressed file = open_compressed(0);

	for (size_t i = 0; i < LENGTH(indexes); i++)
		cr_expect_eq(file.words[indexes[i]], word_at(indexes[i]));
	cr_expect_leq(resident_size(&file), 4UL * SECTION_CHUNK_SIZE);
	cr_expect_not(section_is_damaged(file.section));
	close_compressed(&file);
}

Test(section, a_pass_leaves_nothing_behind_and_may_look_back)
{
	struct compressed file = open_compressed(0);
	size_t wrong_count = 0;

	section_read_ahead(file.section);
	for (size_t i = 0; i < WORD_COUNT; i++) {
		section_pass_to(file.section, i * sizeof(uint64_t));
		wrong_count += file.words[i] != word_at(i);
		if (i == 300000)
			wrong_count += file.words[100000] != word_at(100000);
	}
	cr_expect_eq(wrong_count, 0);
	cr_expect_not(section_is_damaged(file.section));
	cr_expect_leq(resident_size(&file), 2UL * SECTION_CHUNK_SIZE);
	close_compressed(&file);
}

Test(section, damage_shows_by_the_end)
{
	static const size_t flipped[] = { 1, 100000 };

	for (size_t i = 0; i < LENGTH(flipped); i++) {
		struct compressed file = open_compressed(flipped[i]);

		section_read_to_end(file.section);
		cr_expect(section_is_damaged(file.section));
		close_compressed(&file);
	}
}

Test(section, a_file_that_is_cut_short_is_damaged)
{
	struct compressed file = open_compressed(0);

	cr_assert_eq(ftruncate(file.fd, 8192), 0);
	cr_expect_eq(file.words[500000], 0);
	cr_expect(section_is_damaged(file.section));
	close_compressed(&file);
}
