/* Compresses runs of Perfetto's packets into the file. Interrupts take 25 bytes an event without.
 */
#pragma once
#include "convert/write/outlet.h"

/* Set output, and zero the rest. */
struct hb_pf_packer {
	struct hb_output *output;
	struct hb_deflater *deflater;
	hb_block packed;
};

/* An hb_relay's consumer, of whole packets. */
int hb_pf_pack(void *self, const uint8_t *packets, size_t len);
void hb_pf_packer_free(struct hb_pf_packer *packer);
