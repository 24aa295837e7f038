#include "tools/tetris/terminal.h"

#include "common/memory.h"
#include "common/stop.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>

static SCREEN *screen;

void terminal_close(void)
{
	if (!screen)
		return;
	flushinp(); // keys meant for the game must not reach the shell
	endwin();
	delscreen(screen);
	screen = NULL;
}

// endwin is not async-signal-safe, but the process is about to die, and the terminal would
// otherwise stay in raw mode.
static void restore_and_die(int signal)
{
	if (screen)
		endwin();
	raise(signal);
}

// These are the signals that end a process and that stop_init leaves alone.
static void catch_fatal_signals(void)
{
	static const int fatal[] = { SIGQUIT, SIGILL,  SIGTRAP,	  SIGABRT, SIGBUS,    SIGFPE,
				     SIGUSR1, SIGSEGV, SIGUSR2,	  SIGXCPU, SIGVTALRM, SIGPROF,
				     SIGIO,   SIGPWR,  SIGSTKFLT, SIGSYS };
	struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < LENGTH(fatal); i++)
		sigaction(fatal[i], &action, NULL);
	for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++)
		sigaction(signal, &action, NULL);
}

int terminal_open(void)
{
	const char *type = getenv("TERM");

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return diag_error(
			ENOTTY,
			"the game needs a terminal for input and output; over ssh, use ssh -t");
	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen || !tigetstr("cup")) {
		terminal_close();
		return diag_error(EOPNOTSUPP,
				  "cannot draw on a terminal of type '%s'; try TERM=xterm-256color",
				  type ? type : "");
	}
	atexit(terminal_close);
	catch_fatal_signals();
	// In raw mode Ctrl-Z arrives as a key. That lets us pause the game before we stop, as it
	// would otherwise play on in the kernel.
	raw();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(100);
	return 0;
}

// The SIGTSTP handler of ncurses restores the terminal, and sets it up again when the job
// continues.
void terminal_suspend(void)
{
	kill(0, SIGTSTP);
}

bool terminal_is_gone(void)
{
	struct pollfd input = { .fd = STDIN_FILENO };

	return poll(&input, 1, 0) > 0;
}
