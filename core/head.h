/* Tells what a file is by how it begins. */
#pragma once
#include "core/input.h"

/* Of an input that was just opened: up to 256 KiB, unpacked, with a NUL after it. */
static inline struct hb_str hb_head_of(const struct hb_input *in)
{
	return (struct hb_str){ in->at, (size_t)(in->end - in->at) };
}

/* False if the file cannot be read; whoever reads it in earnest will say why. */
bool hb_file_starts_like(const char *path, bool (*recognise)(const char *path, struct hb_str head));

/* Ask this first of a path that the user did not give as an input: opening a FIFO would wait. */
bool hb_is_plain_file(const char *path);
