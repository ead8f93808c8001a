/* Gives each input to the chosen target, with a limit on its time and on what it leaves open. */
#include "core/file.h"
#include "fuzz.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

/* CPU time, so that a busy machine makes no difference. A seed takes some 10 ms. */
#define HANG_SECONDS 10

static const struct fuzz_target *target;
static struct hb_str current_input;

void fuzz_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	dprintf(STDERR_FILENO, "hbfuzz: fault: ");
	vdprintf(STDERR_FILENO, format, args);
	dprintf(STDERR_FILENO, "\n");
	va_end(args);
	abort();
}

/* UBSan calls this. Under scripts/fuzz it then goes on, so libFuzzer would not keep the input. */
void __ubsan_on_report(void);
void __ubsan_on_report(void)
{
	static int nr_reports;
	const char *prefix = getenv("HBFUZZ_FAULT_PREFIX");
	char *path;

	if (!prefix || asprintf(&path, "%subsan-%d-%d", prefix, getpid(), ++nr_reports) < 0)
		return;
	fuzz_write_file(path, current_input);
	dprintf(STDERR_FILENO, "hbfuzz: input written to %s\n", path);
	free(path);
}

/* libtraceevent loses a word when it gives up on a field. A handle that we lose still shows. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:^tep_parse_format$";
}

static void report_hang(int number)
{
	static const char message[] = "hbfuzz: fault: the input takes too long\n";

	(void)number;
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	abort();
}

static void limit_cpu_time(int seconds)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = seconds }, NULL);
}

static int lowest_free_descriptor(void)
{
	int fd = dup(STDERR_FILENO);

	close(fd);
	return fd;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("HBFUZZ_TARGET");

	(void)argc;
	(void)argv;
	for (target = fuzz_targets; target->name; target++) {
		if (name && strcmp(target->name, name) == 0)
			break;
	}
	if (!target->name) {
		fputs("hbfuzz: set HBFUZZ_TARGET to one of:", stderr);
		for (target = fuzz_targets; target->name; target++)
			fprintf(stderr, " %s", target->name);
		fputc('\n', stderr);
		exit(2);
	}
	setenv("HBTRACE_THREADS", "1", false); /* so that an input always takes the same path */
	signal(SIGPROF, report_hang);
	fuzz_scratch_create();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int first_free_fd = lowest_free_descriptor();

	current_input = (struct hb_str){ (const char *)data, size };
	fuzz_scratch_enter();
	limit_cpu_time(HANG_SECONDS);
	target->run(current_input);
	limit_cpu_time(0);
	hb_file_drop_copies();
	fuzz_scratch_leave();
	if (lowest_free_descriptor() != first_free_fd)
		fuzz_fail("a file was left open");
	return 0;
}
