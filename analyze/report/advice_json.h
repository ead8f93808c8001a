/* What a host's JSON and a cluster's have in common. */
#pragma once
#include "core/json_writer.h"

/* "advice": the words and the commands, any of which may be NULL, in one string. */
int hb_json_put_advice(struct hb_json_writer *json, const char *words, const char *const *commands,
		       size_t nr_commands);
