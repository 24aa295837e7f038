// floor PID FILE PROBE...: keeps an empty BPF program on the probes' sites until it is interrupted.
#include "common/uprobe.h"
#include "elf/usdt.h"

#include <bpf/bpf.h>
#include <err.h>
#include <fcntl.h>
#include <string.h>

int main(int argc, char **argv)
{
	enum { ATTACH_UPROBE_MULTI = 48 };
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						   { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = uprobe_has_multi() ? ATTACH_UPROBE_MULTI : 0);
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, LENGTH(nothing),
				    &options);
	int fd = argc > 3 ? open_regular_file(AT_FDCWD, argv[2]) : -1;
	struct diag_message why;
	struct usdt_file file;
	fd_list links = { 0 };

	if (program < 0 || fd < 0 || diag_captured(&why, usdt_file_read(&file, fd, argv[2], -1)))
		errx(EXIT_FAILURE, "usage, as root: floor PID FILE PROBE...");
	for (const struct usdt_site *site = file.sites; site < file.sites + file.site_count;
	     site++) {
		bool is_wide = usdt_site_code(&file, site) == SITE_WIDE_NOP &&
			       uprobe_optimisation() == OPTIMISES_NOP10;
		struct uprobe_site place = { site->offset + is_wide, site->semaphore_offset, 0 };

		for (int i = 3; i < argc; i++)
			if (!strcmp(site->name, argv[i]) &&
			    uprobe_attach(program, fd, atoi(argv[1]), &place, 1, &links))
				err(EXIT_FAILURE, "cannot attach");
	}
	return pause();
}
