#include "target/gap_reason.h"

static const struct {
	const char *name, *text;
} reasons[] = {
	[GAP_NONE] = { "none", "nothing was in the way" },
	[GAP_LOADED] = { "loaded",
			 "the process loaded the file and ran on while it was armed; -F or a launch holds a process for that" },
	[GAP_FORKED] = { "forked",
			 "the process was forked and ran before it could be held; holding needs ptrace, CAP_SYS_NICE and no debugger" },
	[GAP_JOINED] = { "joined", "the process was running when it entered the cgroup" },
	[GAP_LEADERLESS] = { "leaderless",
			     "the first thread of the process exited, and the kernel tied the probes to that" },
	[GAP_REWRITTEN] = { "rewritten",
			    "the file was open for writing, and is not armed then; replace it by rename" },
	[GAP_DROPPED] = { "dropped",
			  "the process discarded pages of its code, and the breakpoints with them" },
	[GAP_UNSEEN] = { "unseen",
			 "the kernel's records of new mappings overflowed, so a short-lived one may have gone unseen" },
	[GAP_UNPATCHED] = { "unpatched",
			    "patched sites of the process went back to their uprobes, so spans that were open then have no end" },
	[GAP_DOWNLOADING] = { "downloading",
			      "the process ran on while debuginfod was asked for the file's debug data; 'debuginfod-find debuginfo FILE' fetches that in advance" },
	[GAP_SKIPPED] = { "skipped",
			  "the kernel skipped some, of whatever process, as BPF was busy on their CPU" },
	[GAP_MOVED] = { "moved",
			"the process runs a copy of its code in anonymous memory, which the kernel cannot arm; turn off its huge pages for code, such as PHP's opcache.huge_code_pages or Node's --use-largepages" },
	[GAP_WRITABLE] = { "writable",
			   "the process keeps the code writable, and the kernel arms only read-only code" },
	[GAP_SHARED] = { "shared",
			 "the process maps the code as shared, and the kernel arms only private mappings" },
	[GAP_SEMAPHORE] = { "semaphore",
			    "the kernel cannot raise this file's semaphores, and usdtprobe may not write to the process; run with sudo, or with CAP_SYS_PTRACE" },
	[GAP_COPIED_UP] = { "copied-up",
			    "overlayfs has copied the file up, and the old copy that the process runs is out of reach; restart the process" },
	[GAP_REFUSED] = { "refused", "the file could not be armed" },
	[GAP_UNREADABLE] = { "unreadable",
			     "the file could not be opened to look for probes; one that is deleted must still be mapped, and needs CAP_CHECKPOINT_RESTORE" },
};

const char *gap_reason_name(enum gap_reason reason)
{
	return reasons[reason].name;
}

const char *gap_reason_text(enum gap_reason reason)
{
	return reasons[reason].text;
}
