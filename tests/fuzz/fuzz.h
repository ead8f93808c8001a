/* What the fuzz targets share. Each runs in an empty scratch directory, and aborts on a fault. */
#pragma once
#include "core/text.h"

struct fuzz_target {
	const char *name;
	void (*run)(struct hb_str input);
};

/* Ends with a NULL name. */
extern const struct fuzz_target fuzz_targets[];

void fuzz_json(struct hb_str input);
void fuzz_options(const char *text);
void fuzz_state(struct hb_str input);

/* libFuzzer's interface. HBFUZZ_TARGET names the target. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *format, ...) HB_PRINTF(1, 2);

void fuzz_scratch_create(void);
void fuzz_scratch_enter(void);
/* Empties it too. */
void fuzz_scratch_leave(void);
void fuzz_write_file(const char *path, struct hb_str content);
/*
 * Writes the files of a bundle under "in/". Each begins with "\n==> PATH <==\n", and what comes
 * before the first is "in/input". Returns whether there was a PATH.
 */
bool fuzz_write_bundle(struct hb_str bundle);

/*
 * Runs hbtrace with the blank-separated @words, and checks what any run must keep to. Returns the
 * exit status.
 */
int fuzz_command(const char *words);
/* Has the command parse that value, and stop before it does anything. */
void fuzz_option(const char *command, const char *option, const char *value);
