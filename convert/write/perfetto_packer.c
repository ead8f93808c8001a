#include "convert/write/perfetto_packer.h"
#include "convert/write/deflate.h"
#include "convert/write/perfetto_wire.h"

#define PACKET_COMPRESSED 50
/* The clocks go alone, and so stay plain: a file's first bytes tell its format. */
#define MIN_PACKED_BYTES 256

_Static_assert(HB_DEFLATE_BOUND(HB_RELAY_BLOCK_BYTES) < 500 * 1000,
	       "Perfetto keeps a compressed packet under 512 KB");

int hb_pf_pack(void *self, const uint8_t *packets, size_t len)
{
	struct hb_pf_packer *packer = self;
	uint8_t inner[HB_PF_MAX_HEADER_BYTES];
	uint8_t frame[2 * HB_PF_MAX_HEADER_BYTES];

	if (len < MIN_PACKED_BYTES || len > HB_RELAY_BLOCK_BYTES)
		return hb_write_block(packer->output, packets, len);
	if (!packer->deflater && !(packer->deflater = hb_deflater_new()))
		return -ENOMEM;
	HB_TRY(HB_RESERVE(&packer->packed, sizeof(frame) + HB_DEFLATE_BOUND(len)));

	uint8_t *stream = packer->packed.items + sizeof(frame);
	size_t stream_len = hb_deflate(packer->deflater, packets, len, stream);
	size_t inner_len = (size_t)(hb_pf_put_header(inner, PACKET_COMPRESSED, stream_len) - inner);
	uint8_t *end = hb_pf_put_header(frame, HB_PF_PACKET, inner_len + stream_len);
	size_t frame_len = (size_t)((uint8_t *)mempcpy(end, inner, inner_len) - frame);

	memcpy(stream - frame_len, frame, frame_len);
	return hb_write_block(packer->output, stream - frame_len, frame_len + stream_len);
}

void hb_pf_packer_free(struct hb_pf_packer *packer)
{
	free(packer->deflater);
	free(packer->packed.items);
}
