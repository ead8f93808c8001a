/* Turns raw ftrace records into events. Fields are looked up once, when a format is added. */
#pragma once
#include "core/trace.h"

struct hb_dat_decoder;

/* Borrows @trace. Release with hb_dat_decoder_free(). Returns NULL without memory. */
struct hb_dat_decoder *hb_dat_decoder_new(struct hb_trace *trace);
void hb_dat_decoder_free(struct hb_dat_decoder *decoder);

/* Takes the text of an event's format file. Returns -EBADMSG if we need it and cannot use it. */
int hb_dat_decoder_add_format(struct hb_dat_decoder *decoder, const char *format);

/* Gives the size of the recorded kernel's long, and whether its byte order is not ours. */
void hb_dat_decoder_set_machine(struct hb_dat_decoder *decoder, uint32_t long_bytes,
				bool is_swapped);

/* Takes the text of kallsyms, once, and frees it with the decoder. */
void hb_dat_decoder_adopt_symbols(struct hb_dat_decoder *decoder, char *kallsyms);

/*
 * Sets all of @event but its time and CPU, and may change @record. Returns 1, 0 for a damaged
 * record, or -ENOMEM.
 */
int hb_dat_decode(struct hb_dat_decoder *decoder, char *record, uint32_t size,
		  struct hb_event *event);
