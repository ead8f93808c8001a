/* The file at the end of a writer's relay. */
#pragma once
#include "core/output.h"
#include "core/relay.h"

/* An hb_relay's consumer, whose context is an hb_output. */
int hb_write_block(void *output, const uint8_t *bytes, size_t len);

/* Finishes @relay. Describes and returns its failure to write @output, or else returns @status. */
int hb_finish_writing(struct hb_relay *relay, const struct hb_output *output, int status,
		      struct hb_error *err);

/* Returns -@code. */
int hb_fail_to_write(const struct hb_output *output, int code, struct hb_error *err);

/* Commits @output if @status is 0, and otherwise abandons it. Returns the outcome. */
int hb_close_output(struct hb_output *output, int status, struct hb_error *err);

/* Warns if @nr_bytes, before any compression, are more than a browser is sure to hold. */
void hb_warn_of_size(const char *path, uint64_t nr_bytes, int max_mb, struct hb_warnings *warnings);
