/* Knows the Chrome JSON that convert writes. It repeats its inputs, and often lies among them. */
#pragma once
#include "core/text.h"

/* @head is the start of a file, unpacked, with a NUL after it. */
bool hb_is_own_output(struct hb_str head);

/* False for a file that cannot be opened. */
bool hb_holds_own_output(const char *path);
