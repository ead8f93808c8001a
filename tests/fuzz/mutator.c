/*
 * Stands in for libFuzzer where there is none: runs each file as it is, and then ROUNDS changed
 * copies of it, which are the same on every run.
 *
 *   HBFUZZ_TARGET=NAME hbfuzz ROUNDS FILE...
 *
 * The input that is being tried is in $HBFUZZ_LAST_INPUT, if that is set.
 */
#include "fuzz.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_BYTES (1 << 20)
#define MAX_CHANGES 3
#define MAX_SLICE_BYTES 256

struct mutant {
	uint64_t state; /* of the random numbers */
	size_t len;
	char bytes[MAX_BYTES + MAX_CHANGES * MAX_SLICE_BYTES];
};

static size_t below(struct mutant *mutant, size_t limit)
{
	mutant->state = mutant->state * UINT64_C(6364136223846793005) + 1;
	return limit ? (mutant->state >> 33) % limit : 0;
}

static void replace(struct mutant *mutant, size_t at, size_t len, struct hb_str with)
{
	memmove(mutant->bytes + at + with.len, mutant->bytes + at + len, mutant->len - at - len);
	memcpy(mutant->bytes + at, with.text, with.len);
	mutant->len += with.len - len;
}

static void replace_number(struct mutant *mutant, size_t at)
{
	static const char *const numbers[] = {
		"0",
		"-1",
		"4096",
		"2147483647",
		"4294967295",
		"4611686018",
		"1000000000000000",
		"4611686018427387",
		"4611686018427387903",
		"9223372036854775807",
		"-9223372036854775807",
	};
	size_t len = 0;

	while (at < mutant->len && !isdigit((unsigned char)mutant->bytes[at]))
		at++;
	while (at + len < mutant->len && isdigit((unsigned char)mutant->bytes[at + len]))
		len++;
	replace(mutant, at, len, hb_str_of(numbers[below(mutant, HB_COUNT(numbers))]));
}

static void change(struct mutant *mutant)
{
	static const char odd_bytes[] = "\0\x01\x1b\x7f\x80\xff\n\"\\";
	size_t at = below(mutant, mutant->len);
	size_t len = below(mutant, (size_t)hb_min((int64_t)(mutant->len - at), MAX_SLICE_BYTES));
	char slice[MAX_SLICE_BYTES];

	switch (below(mutant, 6)) {
	case 0:
		mutant->bytes[at] = odd_bytes[below(mutant, sizeof(odd_bytes) - 1)];
		break;
	case 1:
		mutant->bytes[at] ^= (char)(1 << below(mutant, 8));
		break;
	case 2:
		replace(mutant, at, len, hb_str_of(""));
		break;
	case 3:
		memcpy(slice, mutant->bytes + at, len);
		replace(mutant, below(mutant, mutant->len), 0, (struct hb_str){ slice, len });
		break;
	default:
		replace_number(mutant, at);
	}
}

static void try_file(const char *path, long nr_rounds)
{
	static char seed[MAX_BYTES];
	static struct mutant mutant;
	const char *last_input = getenv("HBFUZZ_LAST_INPUT");
	FILE *file = fopen(path, "re");

	if (!file)
		fuzz_fail("%s: cannot be opened", path);

	size_t seed_len = fread(seed, 1, sizeof(seed), file);
	fclose(file);
	mutant.state = 0;
	for (long round = 0; round <= nr_rounds; round++) {
		memcpy(mutant.bytes, seed, mutant.len = seed_len);
		for (size_t left = round ? 1 + below(&mutant, MAX_CHANGES) : 0; left > 0; left--)
			change(&mutant);
		if (last_input)
			fuzz_write_file(last_input, (struct hb_str){ mutant.bytes, mutant.len });
		LLVMFuzzerTestOneInput((const uint8_t *)mutant.bytes, mutant.len);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		fputs("usage: HBFUZZ_TARGET=NAME hbfuzz ROUNDS FILE...\n", stderr);
		return 2;
	}
	LLVMFuzzerInitialize(&argc, &argv);
	for (int i = 2; i < argc; i++)
		try_file(argv[i], strtol(argv[1], NULL, 10));
	return 0;
}
